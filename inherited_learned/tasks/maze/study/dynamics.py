"""The measures of Figure 8, at one checkpoint of training."""

from inherited_learned.analysis.findings import Findings, prefixed
from inherited_learned.tasks.maze.study import decoding, shapes
from inherited_learned.tasks.maze.study.labels import labels_of
from inherited_learned.tasks.maze.study.study import Study
from inherited_learned.training.targets import score_policy


def at_checkpoint(study: Study, stage: str, epoch: int) -> Findings:
    """`study` has the checkpoint as its `stage`.

    Each metric has the name that it would have had if training had ended there, behind `epoch_N/`.
    """
    metrics = prefixed("val", score_policy(study.replays[stage].outputs(), study.validation))
    geometry = shapes.components(study, stage).metrics
    metrics |= {name: geometry[name] for name in (f"pc1_rho/{stage}", f"distance_ratio/{stage}") if name in geometry}
    renamed = {}
    for name, value in (metrics | decoding.read(study, stage, labels_of(study)[:1])).items():
        flag = "unconverged/" if name.startswith("unconverged/") else ""
        renamed[f"{flag}epoch_{epoch}/{name.removeprefix(flag).replace('/untrained', '/trained')}"] = value
    return Findings(renamed)
