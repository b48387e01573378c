"""Each participant's embedding, and how its main axis goes with what else is known of them."""

import numpy as np
from scipy import stats

from inherited_learned.analysis.findings import Findings, metric_word
from inherited_learned.envs.choice_dataset import ChoiceDataset
from inherited_learned.models.disrnn import OPEN_BELOW, DisRNN
from inherited_learned.models.disrnn_subjects import embeddings_of, owners_of

TRAIT = "embedding/trait/"  # the prefix of the arrays that hold a column with one value for each participant


def individuals(task: ChoiceDataset, model: DisRNN) -> Findings:
    """The main axis is the first principal component of the learned embeddings. Its sign means nothing."""
    assert model.subjects is not None
    names, first = np.unique(np.asarray(task.episodes.groups), return_index=True)
    vectors = embeddings_of(model, task.episodes).by_episode[first].astype(np.float64)
    learned = owners_of(model, task.episodes)[first] >= 0
    centred = vectors - vectors[learned].mean(axis=0)
    _, spreads, axes = np.linalg.svd(centred[learned], full_matrices=False)
    along = centred @ axes[0] * np.sign(axes[0, np.abs(axes[0]).argmax()])
    metrics = {
        "embedding/open_dimensions": float((model.subjects.bottleneck.sigma < OPEN_BELOW).sum()),
        "embedding/main_axis_share": spreads[0] ** 2 / (spreads**2).sum(),
    }
    arrays = {"participants": names, "learned": learned, "vectors": vectors, "main_axis": along}
    arrays = {f"embedding/{name}": values for name, values in arrays.items()}
    for name, values in task.traits.items():
        arrays[TRAIT + name] = values[first]
        found = association(along, values[first])
        metrics |= {f"embedding/{metric_word(name)}/{key}": value for key, value in found.items()}
    return Findings(metrics, arrays)


def association(along: np.ndarray, trait: np.ndarray) -> dict[str, float]:
    """By ranks: Spearman's `rho` for numbers, or Kruskal and Wallis's `epsilon_squared` for text.

    Its `p` is from permutations, since the usual approximations fail with few participants.
    Participants with a gap are left out. It is empty if the trait cannot tell groups of them apart.
    """
    is_text = trait.dtype.kind == "U"
    known = trait != "" if is_text else ~np.isnan(trait)
    along, trait = along[known], trait[known]
    kinds = np.unique(trait)
    if len(trait) < 3 or len(kinds) < 2 or not np.ptp(along) or (is_text and len(kinds) == len(trait)):
        return {}
    ranks = stats.zscore(stats.rankdata(along))
    if is_text:
        members = trait[:, None] == kinds
        weights = members / np.sqrt(members.sum(axis=0) * len(trait))
    else:
        weights = stats.zscore(stats.rankdata(trait))[:, None] / len(trait)

    def explained(shuffled: np.ndarray, axis: int) -> np.ndarray:
        """The share of the ranks' variance that the trait explains, which is ε² or ρ²."""
        return np.square(np.moveaxis(shuffled, axis, -1) @ weights).sum(axis=-1)

    test = stats.permutation_test(
        (ranks,), explained, permutation_type="pairings", alternative="greater", batch=500, random_state=0
    )
    effect = {"epsilon_squared": test.statistic} if is_text else {"rho": ranks @ weights[:, 0]}
    return effect | {"p": test.pvalue, "n": len(trait)}
