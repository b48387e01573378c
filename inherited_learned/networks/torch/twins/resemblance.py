"""Two tests of where weights came from: whether they follow trained ones, and whether an initialiser drew them."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from scipy import special
from torch import Tensor

Samples = Mapping[str, np.ndarray]  # some of the values of each weight, by name
_SAMPLE_SIZE = 4096
_BY_CHANCE = 1e-6  # the level for one pair of tensors, of which a model has many
_AS_DRAWN = 1e-3  # the level for a whole network


def sample_of(tensor: Tensor) -> np.ndarray:
    """Up to 4,096 values, from the same places in every tensor of its size."""
    values = tensor.detach().to_dense().flatten()
    if len(values) > _SAMPLE_SIZE:
        values = values[np.random.default_rng(0).choice(len(values), _SAMPLE_SIZE, replace=False)]
    return values.cpu().double().numpy()


def followers(tensors: Mapping[str, Tensor], trained: Iterable[Tensor]) -> set[str]:
    """The names of those that are correlated with a trained weight of their shape, as its copies and averages are.

    Of n independent pairs of values, 1 − r² has the distribution Beta((n − 2) / 2, 1 / 2).
    """
    shapes = {tensor.shape for tensor in tensors.values()}
    leaders = [(weight.shape, sample_of(weight)) for weight in trained if _is_real(weight) and weight.shape in shapes]
    found = set()
    for name, tensor in tensors.items():
        alike = [values for shape, values in leaders if shape == tensor.shape]
        if not alike or not _is_real(tensor):
            continue
        own = sample_of(tensor)
        if len(np.unique(np.abs(own))) <= 2:  # a mask or an identity, which shapes a weight and does not follow it
            continue
        with np.errstate(invalid="ignore", divide="ignore"):
            correlations = np.array([np.corrcoef(own, values)[0, 1] for values in alike])
        if (special.betainc((len(own) - 2) / 2, 0.5, 1 - correlations**2) < _BY_CHANCE).any():
            found.add(name)
    return found


def could_be_drawn(network: Samples, draws: Sequence[Samples]) -> bool:
    """Whether the network's weights are distributed as those of fresh draws. With none to compare, they are not.

    Each weight is tested in its bulk and in its tail, and the weights' p-values are combined by Fisher's method.
    """
    names = [name for name in network if len(network[name]) and all(name in draw for draw in draws)]
    if not names:
        return False
    pairs = [(network[name], np.concatenate([draw[name] for draw in draws])) for name in names]
    for log_p in (_log_p_of_bulk, _log_p_of_tail):
        statistic = -2 * sum(log_p(own, drawn) for own, drawn in pairs)
        if special.chdtrc(2 * len(pairs), statistic) < _AS_DRAWN:
            return False
    return True


def _log_p_of_bulk(own: np.ndarray, drawn: np.ndarray) -> float:
    """By Kolmogorov and Smirnov's test, in its limit for large samples, which errs towards 1 for small ones."""
    values = np.concatenate([own, drawn])
    ours, theirs = (np.searchsorted(np.sort(each), values, side="right") / len(each) for each in (own, drawn))
    p = special.kolmogorov(np.abs(ours - theirs).max() * np.sqrt(len(own) * len(drawn) / len(values)))
    return float(np.log(max(p, np.finfo(float).tiny)))


def _log_p_of_tail(own: np.ndarray, drawn: np.ndarray) -> float:
    """Of the k largest values all being the network's own. Training soon takes weights past an initialiser's bound."""
    beyond = np.arange((np.abs(own) > np.abs(drawn).max()).sum())
    return float(np.log((len(own) - beyond) / (len(own) + len(drawn) - beyond)).sum())


def _is_real(tensor: Tensor) -> bool:
    return tensor.is_floating_point() and tensor.numel() > 2
