"""Which steps each level of analysis runs."""

from collections.abc import Callable
from functools import partial

from inherited_learned.analysis.findings import NOISY_RUNGS, RUNGS, STAGES, Findings
from inherited_learned.tasks.maze.settings import MazeAnalysis
from inherited_learned.tasks.maze.study import decoding, interventions, references, shapes
from inherited_learned.tasks.maze.study.study import Study

Step = Callable[[Study], Findings]


def steps_for(level: str, settings: MazeAnalysis) -> dict[str, Step]:
    """By name. The steps can be stored singly and run in any order."""
    steps: dict[str, Step] = {
        "encoding": references.encoding_facts,
        "filters": references.policies_and_filters,
        "groups": references.by_group,
        "readouts": references.fitted_to_actions,
        **{f"components-{stage}": partial(shapes.components, stage=stage) for stage in STAGES},
    }
    if level == "quick":
        return steps
    steps |= {f"node-{rung}": partial(decoding.node, rung=rung) for rung in RUNGS}
    if level == "probes":
        return steps
    steps |= {"splits": references.spread_over_splits, "lookups": decoding.tables}
    steps |= {f"node-{rung}": partial(decoding.node, rung=rung) for rung in NOISY_RUNGS}
    for rung in RUNGS + NOISY_RUNGS:
        steps[f"labels-{rung}"] = partial(decoding.other_labels, rung=rung)
    for rung in RUNGS:
        steps[f"controls-{rung}"] = partial(decoding.controls, rung=rung)
        steps[f"regressed-{rung}"] = partial(decoding.node_regressed, rung=rung)
    for stage in STAGES:
        steps[f"similarity-{stage}"] = partial(shapes.similarity, stage=stage)
        steps[f"embedding-{stage}"] = partial(shapes.embedding, stage=stage)
        # An untrained head has no policy to lose, so one kind of projection is enough there: the paper's, if chosen.
        for towards in (
            settings.lesion_to if stage == "trained" else ["zero" if "zero" in settings.lesion_to else "mean"]
        ):
            steps[f"lesions-{stage}-{towards}"] = partial(interventions.replayed, stage=stage, towards=towards)
            steps[f"rollouts-{stage}-{towards}"] = partial(interventions.closed_loop, stage=stage, towards=towards)
    return steps
