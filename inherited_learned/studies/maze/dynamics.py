"""The measures of Figure 8, at one checkpoint of training."""

import re
from collections.abc import Callable
from dataclasses import replace

from inherited_learned.analysis.findings import Findings, prefixed
from inherited_learned.models.model import Model
from inherited_learned.studies.maze import decoding, shapes
from inherited_learned.studies.maze.study import Study
from inherited_learned.training.targets import score_policy

_ONLY_AT_THE_ENDS = re.compile("^probe_penalty/|/from_step_|/group_")


def at_checkpoint(study: Study, epoch: int, model: Model, probed: Callable[[], Findings] | None = None) -> Findings:
    """Each metric has the name that it would have had if training had ended there, behind `epoch_N/`.

    `probed` gives the node probes of the first or the last checkpoint, which another step has fitted.
    """
    study = replace(study, models={"trained": model})
    metrics = prefixed("val", score_policy(study.intact["trained"].probabilities, study.validation))
    geometry = shapes.components(study, "trained").metrics
    metrics |= {name: geometry[name] for name in ("pc1_rho/trained", "distance_ratio/trained") if name in geometry}
    if probed is None:
        for reader in decoding.readers_of(study, "trained", decoding.features_of(study, "trained")):
            metrics |= reader.read(decoding.targets_of(study)[0])
    else:
        kept = ((name, value) for name, value in probed().metrics.items() if not _ONLY_AT_THE_ENDS.search(name))
        metrics |= {name.replace("/untrained", "/trained"): value for name, value in kept}
    renamed = {}
    for name, value in metrics.items():
        flag = "unconverged/" if name.startswith("unconverged/") else ""
        renamed[f"{flag}epoch_{epoch}/{name.removeprefix(flag)}"] = value
    return Findings(renamed)
