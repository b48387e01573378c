"""BatchNorm's running statistics in an untrained network.

At their initial values they do not normalise at all. Any network has its own after a few batches, with no update, so
training deserves no credit for them: they are estimated on the audit's inputs, without labels.
"""

import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from inherited_learned.networks.torch.capture.replayer import Replayer
from inherited_learned.networks.torch.contents import same_values, tensors_of
from inherited_learned.networks.torch.twins.weights import TrainedWeights

Statistics = dict[str, Tensor]  # running means and variances, by name
_FEWEST_STEPS = 512  # to estimate on, where a batch holds fewer
_FEW_BATCHES = 10  # a start that has seen fewer was only tried out
_USES_THE_BATCH = {nn.functional.batch_norm: "training", nn.functional.instance_norm: "use_input_stats"}
_signature = cache(inspect.signature)


@dataclass(frozen=True, eq=False)
class Normaliser:
    """Estimates the statistics of the untrained networks of one audit."""

    replayer: Replayer
    trained: TrainedWeights

    def estimates(self, network: nn.Module, model: nn.Module, *, is_start: bool = False) -> Statistics:
        """For each BatchNorm, the mean and variance of each channel of its input, in one pass through `network`.

        Left out are those that it has in common with the trained `model`, such as a frozen part's; and those that a
        start has brought with it from pretraining.
        """
        if not self.trained.running:
            return {}
        ours, theirs = tensors_of(network), tensors_of(model)

        def is_open(mean: str, variance: str) -> bool:
            if all(name in theirs and same_values(ours[name], theirs[name]) for name in (mean, variance)):
                return False
            return not (is_start and _is_pretrained(ours, mean, variance))

        pooling = _Pooling(cache(is_open))
        for number, (inputs, which) in enumerate(self._batches()):
            running = self.replayer.copy(network)
            pooling.names = {id(tensor): name for name, tensor in tensors_of(running).items() if name in ours}
            with pooling:
                self.replayer.call(running, inputs, which, key=(4, number))
            if not pooling.statistics:
                break
        return pooling.statistics

    def normalised(self, network: nn.Module, model: nn.Module) -> nn.Module:
        """This very network, with its statistics estimated."""
        return with_statistics(network, self.estimates(network, model))

    def _batches(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Of a random sample of the episodes. Those in a batch have one length, so that no padding is counted."""
        episodes, at_once = self.replayer.episodes, self.replayer.steps_at_once
        order = np.random.default_rng([self.replayer.seed, 4]).permutation(len(episodes))
        steps_before = episodes.lengths[order].cumsum() - episodes.lengths[order]
        sample = order[steps_before < max(at_once, _FEWEST_STEPS)]
        lengths, counts = np.unique(episodes.lengths[sample], return_counts=True)
        for length in lengths[np.argsort(-lengths * counts, kind="stable")]:  # later layers gain by a good first guess
            alike, size = sample[episodes.lengths[sample] == length], max(at_once // length, 1)
            for which in np.split(alike, range(size, len(alike), size)):
                rows = episodes.observations[episodes.rows_of(which)]
                yield rows.reshape(len(which), length, *rows.shape[1:]), which


@torch.no_grad()
def with_statistics(network: nn.Module, statistics: Statistics) -> nn.Module:
    """This very network, with those values."""
    tensors = tensors_of(network) if statistics else {}
    for name, values in statistics.items():
        tensors[name].copy_(values)
    return network


def _is_pretrained(tensors: Mapping[str, Tensor], mean: str, variance: str) -> bool:
    counter = f"{mean.rpartition('.')[0]}.num_batches_tracked".lstrip(".")
    if 0 < int(tensors.get(counter, 0)) < _FEW_BATCHES:
        return False
    return bool((tensors[mean] != 0).any() or (tensors[variance] != 1).any())


class _Pooling(TorchFunctionMode):
    """Normalises by the statistics of all that a layer has been given so far, the present batch included.

    With one batch, each layer's are exact, given those of the layers before it.
    """

    def __init__(self, is_open: Callable[[str, str], bool]) -> None:
        super().__init__()
        self.is_open = is_open
        self.names: dict[int, str] = {}  # of the running network's tensors, by identity
        self.counts: dict[str, int] = {}
        self.statistics: Statistics = {}

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func not in _USES_THE_BATCH:
            return func(*args, **(kwargs or {}))
        call = _signature(func).bind(*args, **(kwargs or {}))
        call.apply_defaults()
        given = call.arguments
        mean, variance = (self.names.get(id(given[key])) for key in ("running_mean", "running_var"))
        if mean and variance and not given[_USES_THE_BATCH[func]] and self.is_open(mean, variance):
            self._pool(given["input"], mean, variance)
            given["running_mean"] = self.statistics[mean].to(given["running_mean"])
            given["running_var"] = self.statistics[variance].to(given["running_var"])
        return func(*call.args, **call.kwargs)

    def _pool(self, inputs: Tensor, mean: str, variance: str) -> None:
        """By the law of total variance. `inputs` is `(batch, channels, ...)`."""
        axes = [0, *range(2, inputs.ndim)]
        new_variance, new_mean = (each.double() for each in torch.var_mean(inputs, axes, correction=0))
        old_variance, old_mean = self.statistics.get(variance, new_variance), self.statistics.get(mean, new_mean)
        count = inputs.numel() // inputs.shape[1]
        self.counts[mean] = self.counts.get(mean, 0) + count
        share, shift = count / self.counts[mean], new_mean - old_mean
        self.statistics[mean] = old_mean + share * shift
        self.statistics[variance] = (1 - share) * old_variance + share * new_variance + share * (1 - share) * shift**2
