"""What differs between kinds of task: the network, its training, the analysis and the figures."""

import logging
from collections.abc import Iterator, Mapping
from typing import Any, Protocol

import numpy as np
import torch

from inherited_learned.analysis.findings import Findings, prefixed
from inherited_learned.auditing.report.report import Report
from inherited_learned.errors import InputError
from inherited_learned.models.model import Model
from inherited_learned.models.policies import build_model
from inherited_learned.runs.config.identity import Analysis
from inherited_learned.runs.config.schema import Settings, section
from inherited_learned.runs.storage.folder import AUDIT_PAGE
from inherited_learned.runs.storage.stages import Stage

log = logging.getLogger(__name__)

Epochs = Iterator[dict[str, float]]


class Family(Protocol):
    def untrained(self, seed: int) -> Any:
        """The run's network at step 0, or with another seed a twin of it."""

    def optimizer(self, model: Any) -> torch.optim.Optimizer: ...

    def train(self, model: Any, optimizer: torch.optim.Optimizer, epochs_done: int) -> Epochs: ...

    def summary(self, model: Any) -> dict[str, float]:
        """The metrics of a finished training that its last epoch may not have."""

    def steps(self, analysis: Analysis) -> dict[str, Stage]: ...

    def audit(self, seed: int) -> Report: ...

    def figures(self, metrics: Mapping[str, float], arrays: Mapping[str, np.ndarray]) -> dict[str, bytes]: ...


def model_for(params: Settings, features: int, actions: int, seed: int) -> Model:
    model = build_model(params["architecture"], features, actions, seed=seed, **section(params, "architecture"))
    model.fused = params["train.fused"]
    return model


def audit_step(family: Family, analysis: Analysis) -> dict[str, Stage]:
    def step() -> Findings:
        try:
            report = family.audit(analysis.settings["seed"])
        except InputError as error:  # too little data for an audit must not cost the rest of the analysis
            log.warning("there is no audit: %s", error)
            return Findings({})
        page = np.frombuffer(report.to_html().encode(), dtype=np.uint8)
        return Findings(prefixed("audit", report.metrics()), {AUDIT_PAGE: page})

    return {"audit": step} if analysis.reaches("full") else {}
