"""The measures of Figure 8, at one checkpoint of training."""

from dataclasses import replace

from inherited_learned.analysis.decomposition import decoding, shapes
from inherited_learned.analysis.decomposition.study import Study
from inherited_learned.analysis.findings import Findings, prefixed
from inherited_learned.models.model import Model
from inherited_learned.training.targets import score_policy


def at_checkpoint(study: Study, epoch: int, model: Model) -> Findings:
    """Each metric has the name that it would have had if training had ended there, behind `epoch_N/`."""
    study = replace(study, models={"trained": model})
    metrics = prefixed("val", score_policy(study.intact["trained"].probabilities, study.validation))
    geometry = shapes.components(study, "trained").metrics
    metrics |= {name: geometry[name] for name in ("pc1_rho/trained", "distance_ratio/trained") if name in geometry}
    for reader in decoding.readers_of(study, "trained", decoding.features_of(study, "trained")):
        metrics |= reader.read(decoding.targets_of(study)[0])
    renamed = {}
    for name, value in metrics.items():
        flag = "unconverged/" if name.startswith("unconverged/") else ""
        renamed[f"{flag}epoch_{epoch}/{name.removeprefix(flag)}"] = value
    return Findings(renamed)
