"""Step 1, probes: each label is read from each rung of the ladder, by the default probe and by the paper's."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from inherited_learned.analysis.baselines import clock_features, marginal, tuned_lookup
from inherited_learned.analysis.design import Design
from inherited_learned.analysis.findings import (
    LABELS,
    NOISY_RUNGS,
    PROTOCOLS,
    Findings,
    metric_word,
    prefixed,
    stretches,
)
from inherited_learned.analysis.geometry import mean_by
from inherited_learned.analysis.nonlinear import NonlinearProbe, fit_nonlinear_probe
from inherited_learned.analysis.probes import Probe, fit_probe, probe_path, with_readout_noise
from inherited_learned.analysis.regression import InnerFolds
from inherited_learned.analysis.subspaces import fit_eraser, held_out_r2
from inherited_learned.models.replay import replay
from inherited_learned.studies.maze.references import MOST_CLASSES_LISTED, recent_observations
from inherited_learned.studies.maze.study import Study

SHUFFLED_STEPS = 30_000  # the default probe is fitted to this many steps of shuffled labels


@dataclass(frozen=True, eq=False)
class Target:
    """Labels to decode, as `(steps, columns)`. Columns get a probe each, and their scores are averaged."""

    name: str
    train: np.ndarray  # negative where the label does not apply
    test: np.ndarray
    parts: dict[str, np.ndarray] = field(default_factory=dict)  # masks of the test steps to report separately

    @property
    def classes(self) -> int:
        return int(max(self.train.max(), self.test.max())) + 1


def targets_of(study: Study) -> list[Target]:
    """The node comes first."""
    train, test = (
        {**part.labels, "previous_action": np.where(part.clock > 0, part.labels["previous_action"], -1)}
        for part in (study.train, study.validation)
    )
    classes, names = study.task.classes, study.task.maze.action_names
    listed = range(classes.max() + 1 if classes.max() < MOST_CLASSES_LISTED else 0)
    parts = {
        "node": {f"class_{k}": classes[test["node"]] == k for k in listed},
        "previous_action": {metric_word(name): test["previous_action"] == k for k, name in enumerate(names)},
        "cue": {"junction": test["cued_action"] >= 0} if "cued_action" in test else {},
    }
    return [
        Target(name, _columns(train[name]), _columns(test[name]), parts.get(name, {}))
        for name in LABELS
        if name in train and train[name].max() >= 0 and test[name].max() >= 0
    ]


def _columns(labels: np.ndarray) -> np.ndarray:
    return labels.reshape(len(labels), -1).astype(np.int64)


def score(prefix: str, target: Target, predict: Callable[[np.ndarray], np.ndarray]) -> dict[str, float]:
    """`predict` takes one column of training labels, and returns probabilities for every test step."""
    columns = []
    for train, test in zip(target.train.T, target.test.T, strict=True):
        chances, scored = predict(train), test >= 0
        right = chances.argmax(axis=1) == test
        gain = chances[np.arange(len(test)), test] / marginal(train[train >= 0], target.classes)[test]
        columns.append(
            {
                prefix: right[scored].mean(),
                f"{prefix}/balanced": np.nanmean(mean_by(right[scored], test[scored], target.classes)),
                f"{prefix}/bits": np.log2(gain[scored]).mean(),
                **prefixed(prefix, {name: right[mask].mean() for name, mask in target.parts.items() if mask.any()}),
            }
        )
    return {name: float(np.mean([column[name] for column in columns])) for name in columns[0]}


@dataclass(frozen=True, eq=False)
class Reader:
    """One rung's features, read under one protocol."""

    study: Study
    protocol: str
    rung: str
    train: np.ndarray  # (training steps, features)
    test: np.ndarray
    penalties: dict[str, float] = field(default_factory=dict)  # the default probe's choices so far, by target

    @cached_property
    def sample(self) -> np.ndarray:
        """The training steps that the paper probe sees."""
        return self.study.rng("paper probe").permutation(len(self.train))[: self.study.settings.paper_probe_steps]

    @cached_property
    def steps(self) -> np.ndarray:
        return np.arange(len(self.train)) if self.protocol == "probe" else self.sample

    @cached_property
    def design(self) -> Design:
        return Design.of(self.train, whiten=True) if self.protocol == "probe" else self.sampled_design

    @cached_property
    def sampled_design(self) -> Design:
        return Design.of(self.train[self.sample], whiten=self.protocol == "probe")

    def read(self, target: Target, *, nonlinear: bool = False, penalty: float | None = None) -> dict[str, float]:
        prefix, flags = f"{self.protocol}/{target.name}/{self.rung}", {}
        if target.train[self.steps].max() < 0:
            return {}

        def predict(column: np.ndarray) -> np.ndarray:
            known = np.flatnonzero(column[self.steps] >= 0)
            design, labels = self.design.subset(known), column[self.steps[known]]
            bouts = self.study.task.train.episode_index[self.steps[known]]
            probe: Probe | NonlinearProbe
            if nonlinear:
                probe = fit_nonlinear_probe(design, labels, bouts)
            elif self.protocol == "probe":
                probe = fit_probe(InnerFolds.of(design, bouts), labels, penalty=penalty)
                self.penalties[target.name] = probe.penalty
            else:
                (probe,) = probe_path(design, labels, [self.study.settings.paper_probe_c])
            if isinstance(probe, Probe) and not probe.converged:
                flags[f"unconverged/{prefix}"] = 1.0
            return probe.probabilities(self.test, target.classes)

        return score(prefix, target, predict) | flags

    def read_across_penalties(self, target: Target) -> dict[str, float]:
        """On the paper probe's sample under both protocols, so that they differ only in the whitening."""
        path, metrics = sorted(self.study.settings.penalty_path), {}
        for c, probe in zip(path, probe_path(self.sampled_design, target.train[self.sample, 0], path), strict=True):
            name = f"{self.protocol}/{target.name}/{self.rung}/c_{np.format_float_positional(c, trim='-')}"
            metrics[name] = (probe.probabilities(self.test, target.classes).argmax(axis=1) == target.test[:, 0]).mean()
            metrics |= {} if probe.converged else {f"unconverged/{name}": 1.0}
        return metrics


def features_of(study: Study, rung: str) -> tuple[np.ndarray, np.ndarray]:
    if rung == "input":
        return study.train.observations, study.validation.observations
    if rung == "clock":
        clock = study.train.clock
        return clock_features(clock, clock), clock_features(study.validation.clock, clock)
    stage = rung.removesuffix("_noisy")
    train, test = replay(study.models[stage], study.train).states, study.intact[stage].states
    if rung in NOISY_RUNGS:
        sd, rng = study.settings.readout_noise * float(np.sqrt(train.var(axis=0).mean())), study.rng("noise")
        train, test = with_readout_noise(train, sd, rng), with_readout_noise(test, sd, rng)
    return train, test


def readers_of(study: Study, rung: str, features: tuple[np.ndarray, np.ndarray]) -> Iterator[Reader]:
    return (Reader(study, protocol, rung, *features) for protocol in PROTOCOLS)


def node(study: Study, rung: str) -> Findings:
    target, metrics = targets_of(study)[0], dict[str, float]()
    parts = stretches(study.validation.clock) | (study.group_steps if rung == "trained" else {})
    target = replace(target, parts=target.parts | ({} if rung in NOISY_RUNGS else parts))
    for reader in readers_of(study, rung, features_of(study, rung)):
        metrics |= reader.read(target) | {f"probe_penalty/node/{rung}": each for each in reader.penalties.values()}
    return Findings(metrics)


def node_regressed(study: Study, rung: str, plain: Callable[[], Findings]) -> Findings:
    """The node probe once nothing linear is left of depth, with the penalty that the `plain` one chose."""
    axis, penalty = study.task.maze.axis, plain().metrics[f"probe_penalty/node/{rung}"]
    depth, test_depth = study.train.labels[axis], study.validation.labels[axis]
    train, test = features_of(study, rung)
    metrics = {f"r2/{axis}/{rung}": held_out_r2(train, depth, test, test_depth)}
    erase = fit_eraser(train, depth)
    train, test = erase(train), erase(test)
    metrics[f"r2/{axis}/{rung}/regressed"] = held_out_r2(train, depth, test, test_depth)
    target = replace(targets_of(study)[0], name=f"node_{axis}_regressed", parts={})
    for reader in readers_of(study, rung, (train, test)):
        metrics |= reader.read(target, penalty=penalty) | reader.read_across_penalties(target)
    return Findings(metrics)


def other_labels(study: Study, rung: str) -> Findings:
    metrics: dict[str, float] = {}
    for reader in readers_of(study, rung, features_of(study, rung)):
        for target in targets_of(study)[1:]:
            metrics |= reader.read(target)
    return Findings(metrics)


def controls(study: Study, rung: str) -> Findings:
    """The node probe with shuffled labels, and with a hidden layer."""
    nodes, metrics = targets_of(study)[0], dict[str, float]()
    for reader in readers_of(study, rung, features_of(study, rung)):
        rng = study.rng("shuffle")
        # The paper shuffles single steps. The default moves whole bouts, which keeps the labels' slow structure.
        train, test = (
            labels[part.rows_of(rng.permutation(len(part)))] if reader.protocol == "probe" else rng.permutation(labels)
            for labels, part in ((nodes.train, study.task.train), (nodes.test, study.task.validation))
        )
        if reader.protocol == "probe":
            train[rng.permutation(len(train))[SHUFFLED_STEPS:]] = -1
        metrics |= reader.read(Target("node_shuffled", train, test))
        metrics |= reader.read(Target("node_nonlinear", nodes.train, nodes.test), nonlinear=True)
    return Findings(metrics)


def tables(study: Study) -> Findings:
    """Rungs that are counted, not fitted, and so are the same under both protocols."""
    past, test_past = recent_observations(study, max(study.settings.lookup_window, 2))
    bouts, metrics = study.task.train.episode_index, dict[str, float]()
    for target in targets_of(study):
        for rung, window in (("chance", 0), ("transition", 2), ("lookup", study.settings.lookup_window)):

            def predict(column: np.ndarray, window: int = window, classes: int = target.classes) -> np.ndarray:
                known = column >= 0
                return tuned_lookup(past[known, :window], column[known], bouts[known], test_past[:, :window], classes)

            metrics |= score(f"probe/{target.name}/{rung}", target, predict)
    return Findings(metrics)
