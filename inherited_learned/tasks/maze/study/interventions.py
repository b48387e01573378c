"""Step 3: lesions that propagate through the recurrent state, replayed and in closed loop."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from inherited_learned.analysis.findings import Findings, prefixed
from inherited_learned.analysis.geometry import mean_by
from inherited_learned.analysis.projections import Projection
from inherited_learned.analysis.rollouts import (
    describe_paths,
    roll_out,
    total_variation,
)
from inherited_learned.tasks.maze.study.audit import COMPONENTS, CONTRASTED, lesion_set
from inherited_learned.tasks.maze.study.study import Study
from inherited_learned.training.targets import has_junction, junction_accuracy, score_actions

_SUFFIX = {"zero": "", "mean": "_to_mean"}


def replayed(study: Study, stage: str, towards: str) -> Findings:
    """Open loop: the lesioned network is fed the validation episodes."""
    maze, model, labels = study.task.maze, study.models[stage], study.validation.labels
    actions, replays = study.validation.require_actions(), study.replays[stage]
    intact = replays.outputs()
    baseline, family = score_actions(intact, actions).ll_bits, f"lesion{_SUFFIX[towards]}"
    found = Findings({f"{family}/none/{stage}/ll_bits": baseline, "lesion/propagates": model.propagates})
    for name, lesions in _lesions(study, stage, towards).items():
        prefix = f"{family}/{name}/{stage}"
        policies = [replays.outputs(lesion) for lesion in lesions]
        bits = np.array([score_actions(policy, actions).ll_bits for policy in policies])
        distortion = total_variation(np.array(policies), intact).mean(axis=0)
        by_node = found.arrays[f"{prefix}/tv"] = mean_by(distortion, labels["node"], maze.nodes)
        values = {
            "ll_bits": bits.mean(),
            "delta_ll_bits": bits.mean() - baseline,
            "tv": distortion.mean(),
            "rank": np.mean([lesion.rank for lesion in lesions]),
            "variance_share": np.mean([lesion.share_of(replays.space) for lesion in lesions]),
        }
        if has_junction(study.validation):
            values["junction_accuracy"] = np.mean([junction_accuracy(each, labels["cued_action"]) for each in policies])
        if len(lesions) > 1:
            values["worst_delta_ll_bits"] = bits.min() - baseline
        if name in CONTRASTED:
            by_depth = mean_by(distortion, labels[maze.axis], maze.depth.max() + 1)
            values |= {f"tv_{maze.axis}_{depth}": value for depth, value in enumerate(by_depth)}
            values |= {f"tv_path_{depth}": by_node[node] for depth, node in enumerate(maze.main_path)}
        found.metrics.update(prefixed(prefix, values))
    return found


def closed_loop(study: Study, stage: str, towards: str) -> Findings:
    """The lesioned network chooses its own moves. A control shares the rollouts among its draws."""
    task, settings, metrics = study.task, study.settings, dict[str, float]()
    walk = partial(
        roll_out,
        study.models[stage],
        task.maze,
        task.encoding,
        count=settings.rollouts,
        steps=settings.rollout_steps,
        seed=int(study.rng("rollouts").integers(2**32)),
    )
    for name, lesions in {"none": [], **_lesions(study, stage, towards)}.items():
        if name in CONTRASTED or name not in COMPONENTS:
            behaviour = describe_paths(walk(lesion=partial(_shared, lesions) if lesions else None), task.maze)
            metrics |= prefixed(f"rollout{_SUFFIX[towards]}/{name}/{stage}", behaviour._asdict())
    return Findings(metrics)


def _lesions(study: Study, stage: str, towards: str) -> dict[str, Sequence[Projection]]:
    settings = study.settings
    return lesion_set(study.replays[stage].space, settings.seed, settings.lesion_controls, to_mean=towards == "mean")


def _shared(lesions: Sequence[Projection], states: np.ndarray, rows: np.ndarray) -> np.ndarray:
    parts = np.array_split(states, len(lesions))
    return np.concatenate([lesion(part) for lesion, part in zip(lesions, parts, strict=True)])
