"""The ceiling: how much of a label could be known from the inputs at all."""

from dataclasses import dataclass, field
from functools import cached_property
from numbers import Integral

import numpy as np
import torch

from inherited_learned.analysis.baselines import marginal
from inherited_learned.analysis.probes import inner_held_out, over_all_classes
from inherited_learned.auditing.baselines.baseline import Cohort
from inherited_learned.auditing.baselines.inputs import Inputs
from inherited_learned.auditing.targets import Target
from inherited_learned.data.episodes import Episodes
from inherited_learned.errors import InputError
from inherited_learned.models.batch import Batcher
from inherited_learned.models.predictor import Predictor
from inherited_learned.networks.network import Recorded
from inherited_learned.training.predictor import fit_predictor, outputs_at


@dataclass(frozen=True)
class Ceiling:
    """A small GRU that is trained directly on each label, from the same inputs and on the same folds as the probes.

    Its held-out score is a lower bound on what could be known. A finding's `shares` then say how much of that was
    inherited, how much was learned, and how much is left.

    Attributes:
        units: its width.
        updates: the most that it is trained for. It stops when its loss on inner held-out episodes stops falling.
        bidirectional: whether it also reads the later inputs. By default it does if the audited layer does.

    Examples:
        >>> baselines = {"ceiling": il.baselines.Ceiling()}
        >>> report = il.audit(model, episodes, untrained=Network, labels=["position"], baselines=baselines)
        >>> report.findings["position"].shares.left.value < 0.2
        True
    """

    units: int = 64
    updates: int = 3000
    bidirectional: bool | None = None

    def __post_init__(self) -> None:
        for name, value in (("units", self.units), ("updates", self.updates)):
            if not isinstance(value, Integral) or value < 1:
                raise InputError(f"The ceiling's {name} must be a whole number, 1 or more, not {value!r}.")

    def cohort(self, observed: Inputs, seed: int, *, sees_the_future: bool) -> Cohort:
        """As a rung. Its states are the inputs, so that the cache files its results under those."""
        if not (observed.varies or observed.initial is not None):
            raise InputError("A ceiling is trained on the episodes' observations, and these never vary. Give them.")
        both_ways = sees_the_future if self.bidirectional is None else self.bidirectional
        learner = _Learner(observed, int(self.units), int(self.updates), 1 + bool(both_ways), seed)
        network = Recorded("the ceiling", lambda: learner.inputs)
        return Cohort([network], is_features=True, is_contrasted=True, learner=learner)


@dataclass(frozen=True, eq=False)
class _Learner:
    observed: Inputs = field(repr=False)
    units: int
    updates: int
    directions: int
    seed: int

    @cached_property
    def _tokens(self) -> list[np.ndarray]:
        tokens = self.observed.tokens(1)
        return [] if tokens is None else [np.unique(column, return_inverse=True)[1] for column in tokens.T]

    @cached_property
    def inputs(self) -> np.ndarray:
        """`(steps, columns)`: the features, and then the tokens' codes."""
        features = self.observed.features(1)
        return np.column_stack([*([] if features is None else [features]), *self._tokens]).astype(np.float32)

    def __call__(self, target: Target, train: np.ndarray, inner_units: np.ndarray) -> np.ndarray:
        """At every step, the probabilities of the classes, or the label's columns."""
        with torch.inference_mode(False), torch.enable_grad():  # whatever the caller has turned off
            outputs = self._trained_outputs(target, train, inner_held_out(inner_units))
        if not target.classes:
            return outputs.numpy().clip(target.values[train].min(axis=0), target.values[train].max(axis=0))
        classes = len(target.classes)
        return over_all_classes(outputs.softmax(dim=1).numpy(), np.arange(classes), classes, len(train))

    def _trained_outputs(self, target: Target, train: np.ndarray, is_judged: np.ndarray) -> torch.Tensor:
        batcher = Batcher.of(Episodes(self.inputs, self.observed.episodes.offsets))
        if target.classes:
            values, blind = torch.tensor(target.values), np.log(marginal(target.values[train], len(target.classes)))
        else:
            values, blind = torch.tensor(target.values, dtype=torch.float32), target.values[train].mean(axis=0)
        model = Predictor(
            self.inputs.shape[1] - len(self._tokens),
            [int(codes.max()) + 1 for codes in self._tokens],
            len(blind),
            units=self.units,
            directions=self.directions,
            generator=torch.Generator().manual_seed(self.seed),
        )
        model.out.bias.data.copy_(torch.from_numpy(blind))
        if is_judged.any() and not is_judged.all():
            rng = np.random.default_rng(self.seed)
            fit_predictor(model, batcher, values, train[~is_judged], train[is_judged], updates=self.updates, rng=rng)
        return outputs_at(model, batcher, np.arange(batcher.episodes.steps))
