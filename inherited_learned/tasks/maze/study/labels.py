"""What is decoded in a maze, and the metrics of a decoder."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from inherited_learned.analysis.baselines import marginal
from inherited_learned.analysis.findings import LABELS, metric_word, prefixed
from inherited_learned.analysis.geometry import mean_by
from inherited_learned.tasks.maze.study.study import Study

MOST_CLASSES_LISTED = 16


@dataclass(frozen=True, eq=False)
class Label:
    """Classes to decode. Columns get a probe each, and their scores are averaged."""

    name: str
    codes: np.ndarray  # (steps, columns), over all the run's steps; negative where the label does not apply
    held: np.ndarray  # (steps,) mask of the validation steps
    parts: Mapping[str, np.ndarray] = field(default_factory=dict)  # masks of the validation steps to report separately

    @property
    def classes(self) -> int:
        """How many there can be."""
        return int(self.codes.max()) + 1


def labels_of(study: Study) -> list[Label]:
    """The node comes first."""
    values, held = study.audit.plan.episodes.labels, study.held
    codes = {name: values[name].reshape(len(held), -1).astype(np.int64) for name in LABELS if name in values}
    classes, names = study.task.classes, study.task.maze.action_names
    listed = range(classes.max() + 1 if classes.max() < MOST_CLASSES_LISTED else 0)
    parts = {
        "node": {f"class_{k}": classes[values["node"][held]] == k for k in listed},
        "previous_action": {metric_word(name): values["previous_action"][held] == k for k, name in enumerate(names)},
        "cue": {"junction": values["cued_action"][held] >= 0} if "cued_action" in values else {},
    }
    return [
        Label(name, each, held, parts.get(name, {}))
        for name, each in codes.items()
        if each[held].max() >= 0 and each[~held].max() >= 0
    ]


def score(prefix: str, label: Label, predict: Callable[[np.ndarray], np.ndarray]) -> dict[str, float]:
    """`predict` takes one column of training codes, and returns probabilities for every validation step."""
    outcomes = []
    for train, test in zip(label.codes[~label.held].T, label.codes[label.held].T, strict=True):
        chances, truth = predict(train)[test >= 0], test[test >= 0]
        gain = chances[np.arange(len(truth)), truth] / marginal(train[train >= 0], label.classes)[truth]
        outcomes.append((chances.argmax(axis=1) == truth, float(np.log2(gain).mean())))
    return metrics_of(prefix, label, outcomes)


def metrics_of(prefix: str, label: Label, outcomes: list[tuple[np.ndarray, float]]) -> dict[str, float]:
    """From each column's outcome: whether it was right at each scored validation step, and the bits that it gained."""
    columns = []
    for (right, bits), test in zip(outcomes, label.codes[label.held].T, strict=True):
        parts = {name: mask[test >= 0] for name, mask in label.parts.items()}
        columns.append(
            {
                prefix: right.mean(),
                f"{prefix}/balanced": np.nanmean(mean_by(right, test[test >= 0], label.classes)),
                f"{prefix}/bits": bits,
                **prefixed(prefix, {name: right[mask].mean() for name, mask in parts.items() if mask.any()}),
            }
        )
    return {name: float(np.mean([column[name] for column in columns])) for name in columns[0]}
