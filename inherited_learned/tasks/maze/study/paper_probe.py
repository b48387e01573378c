"""Our reconstruction of the first paper's probe: unscaled features, a fixed penalty, and a small sample of steps."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from inherited_learned.analysis.baselines import clock_features
from inherited_learned.analysis.design import Design
from inherited_learned.analysis.nonlinear import NonlinearProbe, fit_nonlinear_probe
from inherited_learned.analysis.probes import Probe, probe_path, with_readout_noise
from inherited_learned.tasks.maze.study.labels import Label, score
from inherited_learned.tasks.maze.study.study import Study


def unscaled_features(study: Study, rung: str) -> np.ndarray:
    """(steps, features), over all the run's steps, as the paper's probe takes them."""
    episodes, held = study.audit.plan.episodes, study.held
    if rung == "input":
        return episodes.observations
    if rung == "clock":
        return clock_features(episodes.clock, episodes.clock[~held])
    states = study.traced(rung).features()
    if not rung.endswith("_noisy"):
        return states
    sd = study.settings.readout_noise * float(np.sqrt(states[~held].var(axis=0).mean()))
    noisy, rng = np.empty_like(states), study.rng("noise")
    for side in (~held, held):
        noisy[side] = with_readout_noise(states[side], sd, rng)
    return noisy


@dataclass(frozen=True, eq=False)
class PaperProbe:
    """Reads labels from one rung's features."""

    study: Study
    rung: str
    features: np.ndarray

    @cached_property
    def sample(self) -> np.ndarray:
        """The steps that it is fitted to, numbered among the training steps."""
        steps = self.study.rng("paper probe").permutation(np.count_nonzero(~self.study.held))
        return steps[: self.study.settings.paper_probe_steps]

    @cached_property
    def sampled(self) -> np.ndarray:
        """The features at those steps."""
        return self.features[np.flatnonzero(~self.study.held)[self.sample]]

    @cached_property
    def design(self) -> Design:
        """Of the sample, unwhitened."""
        return Design.of(self.sampled, whiten=False)

    def read(self, label: Label, *, nonlinear: bool = False) -> dict[str, float]:
        """The label's `paper_probe/` metrics."""
        prefix, flags = f"paper_probe/{label.name}/{self.rung}", {}
        if label.codes[~label.held][self.sample].max() < 0:
            return {}

        def predict(column: np.ndarray) -> np.ndarray:
            known = np.flatnonzero(column[self.sample] >= 0)
            design, codes = self.design.subset(known), column[self.sample[known]]
            probe: Probe | NonlinearProbe
            if nonlinear:
                probe = fit_nonlinear_probe(design, self.study.task.train.episode_index[self.sample[known]], codes)
            else:
                (probe,) = probe_path(design, codes, [self.study.settings.paper_probe_c])
            if not probe.converged:
                flags[f"unconverged/{prefix}"] = 1.0
            return probe.probabilities(self.features[label.held], label.classes)

        return score(prefix, label, predict) | flags

    def read_across_penalties(self, label: Label) -> dict[str, float]:
        """Accuracy at each fixed penalty: as it is, and under `probe/` with nothing changed but full whitening."""
        path, metrics = sorted(self.study.settings.penalty_path), {}
        train, test = label.codes[~label.held, 0][self.sample], label.codes[label.held, 0]
        for protocol, design in (("probe", Design.of(self.sampled, whiten=True)), ("paper_probe", self.design)):
            for c, probe in zip(path, probe_path(design, train, path), strict=True):
                name = f"{protocol}/{label.name}/{self.rung}/c_{np.format_float_positional(c, trim='-')}"
                chances = probe.probabilities(self.features[label.held], label.classes)
                metrics[name] = (chances.argmax(axis=1) == test).mean()
                metrics |= {} if probe.converged else {f"unconverged/{name}": 1.0}
        return metrics
