"""Step 1, probes: each label is read from each rung of the ladder, by the audit's probe and by the paper's."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from inherited_learned.analysis.baselines import tuned_lookup
from inherited_learned.analysis.findings import NOISY_RUNGS, STAGES, Findings, stretches
from inherited_learned.analysis.nonlinear import NonlinearProbe, fit_nonlinear_probe
from inherited_learned.analysis.probes import fit_probe
from inherited_learned.analysis.projections import fit_erasure
from inherited_learned.analysis.regression import InnerFolds, Shrinkage
from inherited_learned.auditing.measures.decoding.scoring import Fit, Losses, decode
from inherited_learned.auditing.targets import Target, class_target
from inherited_learned.tasks.maze.study.labels import Label, labels_of, metrics_of, score
from inherited_learned.tasks.maze.study.paper_probe import PaperProbe, unscaled_features
from inherited_learned.tasks.maze.study.references import recent_observations
from inherited_learned.tasks.maze.study.study import Study

SHUFFLED_STEPS = 30_000  # the default probe is fitted to this many steps of shuffled labels


def node(study: Study, rung: str) -> Findings:
    """The node, overall and by class, by stretch of the chunk and by mouse."""
    label = labels_of(study)[0]
    parts = stretches(study.validation.clock) | (study.group_steps if rung == "trained" else {})
    label = replace(label, parts={**label.parts, **({} if rung in NOISY_RUNGS else parts)})
    metrics = read(study, rung, [label])
    (losses,) = study.losses(rung, _targets(label))
    return Findings(metrics | {f"probe_penalty/node/{rung}": losses.penalty})


def other_labels(study: Study, rung: str) -> Findings:
    """Every label but the node."""
    return Findings(read(study, rung, labels_of(study)[1:]))


def read(study: Study, rung: str, labels: Sequence[Label]) -> dict[str, float]:
    """The metrics of both probes. The default probe's are from the very fits on which the run's audit rests."""
    paper = PaperProbe(study, rung, unscaled_features(study, rung))
    metrics: dict[str, float] = {}
    losses = iter(study.losses(rung, [target for label in labels for target in _targets(label)]))
    for label in labels:
        metrics |= _metrics(study, label, rung, [next(losses) for _ in label.codes.T]) | paper.read(label)
    return metrics


def node_regressed(study: Study, rung: str) -> Findings:
    """The node probe once nothing linear is left of depth. States keep the penalty that the plain probe chose."""
    axis = study.task.maze.axis
    features, depth = unscaled_features(study, rung), study.audit.plan.episodes.labels[axis]
    features = fit_erasure(features[~study.held], depth[~study.held, None]).residuals(features)
    label, fit = labels_of(study)[0], fit_probe
    (plain,) = study.losses(rung, _targets(label))
    if rung in STAGES and plain.rank:
        fit = partial(fit_probe, shrinkage=Shrinkage(plain.power, plain.penalty))
    label, paper = replace(label, name=f"node_{axis}_regressed", parts={}), PaperProbe(study, rung, features)
    metrics = _control(study, label, rung, features, fit) | paper.read(label) | paper.read_across_penalties(label)
    for target in (each for each in study.audit.plan.targets if each.name == axis):
        chance, before = (study.losses(each, [target])[0] for each in ("chance", rung))
        (after,) = decode(features, [target], study.audit.screened.for_label(target))
        for name, losses in ((f"r2/{axis}/{rung}", before), (f"r2/{axis}/{rung}/regressed", after)):
            metrics[name] = max(1 - losses.by_unit.sum() / chance.by_unit.sum(), 0.0)
    return Findings(metrics)


def controls(study: Study, rung: str) -> Findings:
    """The node probe with shuffled labels, and with a hidden layer."""
    nodes, features = replace(labels_of(study)[0], parts={}), unscaled_features(study, rung)
    paper, nonlinear = PaperProbe(study, rung, features), replace(nodes, name="node_nonlinear")
    metrics = _control(study, _shuffled(study, nodes, by_bout=True), rung, features, fit_probe)
    metrics |= _control(study, nonlinear, rung, features, _with_hidden_layer)
    metrics |= paper.read(_shuffled(study, nodes, by_bout=False)) | paper.read(nonlinear, nonlinear=True)
    return Findings(metrics)


def tables(study: Study) -> Findings:
    """Rungs that are counted, not fitted, and so are the same under both protocols."""
    past, test_past = recent_observations(study, max(study.settings.lookup_window, 2))
    bouts, metrics = study.task.train.episode_index, dict[str, float]()
    for label in labels_of(study):
        chance = study.losses("chance", _targets(label))
        metrics |= _metrics(study, label, "chance", chance)
        for rung, window in (("transition", 2), ("lookup", study.settings.lookup_window)):

            def predict(column: np.ndarray, window: int = window, classes: int = label.classes) -> np.ndarray:
                known = column >= 0
                return tuned_lookup(past[known, :window], column[known], bouts[known], test_past[:, :window], classes)

            metrics |= score(f"probe/{label.name}/{rung}", label, predict)
    return Findings(metrics)


def _targets(label: Label) -> list[Target]:
    """One for each column. A lone column has the label's name, by which the audit knows it too."""
    several = label.codes.shape[1] > 1
    return [class_target(f"{label.name}[{k}]" if several else label.name, each) for k, each in enumerate(label.codes.T)]


def _metrics(study: Study, label: Label, rung: str, losses: Sequence[Losses]) -> dict[str, float]:
    prefix, chance = f"probe/{label.name}/{rung}", decode(None, _targets(label), study.audit.screened.split)
    outcomes = [
        (each.right, (blind.by_unit.sum() - each.by_unit.sum()) / len(each.right))
        for each, blind in zip(losses, chance, strict=True)
    ]
    flags = {} if all(each.converged for each in losses) else {f"unconverged/{prefix}": 1.0}
    return metrics_of(prefix, label, outcomes) | flags


def _control(study: Study, label: Label, rung: str, features: np.ndarray, fit: Fit) -> dict[str, float]:
    return _metrics(study, label, rung, decode(features, _targets(label), study.audit.screened.split, fit=fit))


def _with_hidden_layer(inner: InnerFolds, codes: np.ndarray) -> NonlinearProbe:
    return fit_nonlinear_probe(inner.design, inner.episodes, codes)


def _shuffled(study: Study, label: Label, *, by_bout: bool) -> Label:
    """The paper shuffles single steps. Moving whole bouts keeps the labels' slow structure."""
    rng, codes = study.rng("shuffle"), label.codes.copy()
    for side, part in ((~label.held, study.task.train), (label.held, study.task.validation)):
        codes[side] = codes[side][part.rows_of(rng.permutation(len(part)))] if by_bout else rng.permutation(codes[side])
    if by_bout:
        codes[rng.permutation(np.flatnonzero(~label.held))[SHUFFLED_STEPS:]] = -1
    return replace(label, name="node_shuffled", codes=codes)
