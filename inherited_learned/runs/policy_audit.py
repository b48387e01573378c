"""A run's policy, set up for the audit's engine: on the run's own split, and paired with its own step-0 weights."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from inherited_learned.auditing.cache import Cache
from inherited_learned.auditing.contrast import FEWEST_UNITS
from inherited_learned.auditing.engine import Audit
from inherited_learned.auditing.measures.lesions.lesions import Components
from inherited_learned.auditing.measures.statistics.statistic import Statistic, checked_statistics
from inherited_learned.auditing.options import ModelOptions, Options
from inherited_learned.auditing.plan import Plan
from inherited_learned.auditing.subjects.modules import Modules
from inherited_learned.auditing.subjects.subjects import Subjects
from inherited_learned.auditing.subjects.whole import Adapter, twin_seeds
from inherited_learned.data.episodes import Episodes
from inherited_learned.errors import InputError, NothingToAudit
from inherited_learned.networks.torch.closed_loop import Evaluate

FRESH_TWINS, CONTROLS = 2, 3


@dataclass(frozen=True, eq=False)
class Policies:
    """A run's networks."""

    trained: Any
    start: Any  # at step 0
    make_twin: Callable[[int], Any]  # from a seed
    layer: str | None = None  # to audit, if they are a user's whole modules, and not `Model`s
    noise: bool = True  # whether those draw the noise that they were trained with


def policy_audit(
    policies: Policies,
    episodes: Episodes,
    held_out: np.ndarray,
    *,
    labels: Mapping[str, str | None],
    cache: Cache,
    chunk_length: int | None = None,
    most_steps: int | None = None,
    by_group: bool = False,
    components: Components | None = None,
    statistics: Mapping[str, Any] | None = None,
    evaluate: Evaluate | None = None,
    **options: Any,
) -> Audit:
    """`held_out` is an `(episodes,)` mask. Nothing is printed and no global state is set, so it can run in a thread.

    labels: each one's kind, or None to read it as `audit()` does. A negative class is not scored.
    most_steps: about so many are sampled from each side of the split; by default all are used.
    by_group: whether intervals are over groups, and not episodes.
    evaluate: what plays with a network, if swaps and lesions are to be judged with the loop closed.
    options: those of `audit()`.
    """
    rng, notes = np.random.default_rng(options.get("seed", 0)), list[str]()
    # A chunk starts from a reset state, but stays on the same side of the split as the rest of its episode.
    chunks = replace(episodes, groups=np.arange(len(episodes)))
    if chunk_length is not None:
        chunks = chunks.chunked(chunk_length)
        notes.append(f"The state, and the step number, are reset every {chunk_length} steps, as in training.")
    held = np.asarray(held_out)[chunks.groups]
    if most_steps and not (chosen := _sample(chunks, held, most_steps, rng)).all():
        chunks, held = chunks.select(chosen), held[chosen]
        notes.append(f"This is a random sample of {chunks.steps:,} of the run's {episodes.steps:,} steps.")
    if by_group:
        chunks = replace(chunks, groups=np.asarray(episodes.groups)[chunks.groups])
    masks = {name: _scored(chunks.labels[name], kind) for name, kind in labels.items()}
    for name, scored in list(masks.items()):
        values = chunks.labels[name][scored]
        if len(np.unique(held[chunks.episode_index[scored]])) < 2 or (values == values[0]).all():
            notes.append(f"{name!r} is left out: it does not vary, or is not scored on both sides of the split.")
            del masks[name]
    if not (masks or statistics):
        raise NothingToAudit(f"None of the labels {', '.join(labels)} varies in these episodes: use more of them.")
    fixed = {"labels": list(masks), "kinds": labels, "mask": masks, "held_out": held}
    options = {"lesion_controls": CONTROLS, "conditional": False} | options | fixed | {"progress": False, "threads": 1}
    checked = _for_run(statistics, chunks, labels)
    try:
        plan = Plan.of(chunks, Options.of(options), checked)
    except InputError as error:  # all that a plan depends on is the data, so it would be the same again
        raise NothingToAudit(str(error)) from error
    plan = plan if by_group else replace(plan, split=replace(plan.split, name="episode"))
    subjects = policy_subjects(policies, plan, rng, evaluate)
    return Audit(plan, replace(subjects, notes=[*notes, *subjects.notes]), cache, components)


def policy_subjects(
    policies: Policies, plan: Plan, rng: np.random.Generator, evaluate: Evaluate | None = None
) -> Subjects:
    """The start is also the first of the twins."""
    start = [policies.start]
    if policies.layer is None:
        adapter = Adapter(policies.trained, plan, ModelOptions(evaluate=evaluate), policies.trained.own_noise)
        return adapter.subjects([policies.trained], start, start, policies.make_twin, FRESH_TWINS, rng)
    twins = [policies.start, *map(policies.make_twin, twin_seeds(rng, FRESH_TWINS))]
    options = ModelOptions(untrained=twins, start=start, twins=len(twins), noise=policies.noise)
    modules = Modules.of([policies.trained], [policies.layer], plan, options)
    (subjects,) = modules.subjects(modules.models).values()
    return subjects


def with_gaps(episodes: Episodes, kinds: Mapping[str, str | None]) -> dict[str, np.ndarray]:
    """The labels that are classes, with NaN in place of a negative one, as an audit takes a step that has none."""
    classes = {name: episodes.labels[name] for name, kind in kinds.items() if kind == "class"}
    return {name: np.where(each < 0, np.nan, each) for name, each in classes.items() if each.dtype.kind in "if"}


def policy_keywords(episodes: Episodes, kinds: Mapping[str, str | None]) -> tuple[Episodes, dict[str, Any]]:
    """The episodes and keywords with which `audit` reads each of these labels that is there and varies."""
    kinds = {name: kind for name, kind in kinds.items() if name in episodes.labels}
    known = {name: episodes.labels[name][_scored(episodes.labels[name], kind)] for name, kind in kinds.items()}
    varying = [name for name, values in known.items() if (values != values[:1]).any()]
    labelled = replace(episodes, labels={**episodes.labels, **with_gaps(episodes, kinds)})
    keywords: dict[str, Any] = {"labels": varying or None, "kinds": kinds}
    if episodes.groups is not None and len(np.unique(episodes.groups)) < FEWEST_UNITS:  # too few for a verdict
        keywords["split_by"] = "episode"
    return labelled, keywords


def _scored(values: np.ndarray, kind: str | None) -> np.ndarray:
    known = values != "" if values.dtype.kind == "U" else values == values
    if kind == "class" and values.dtype.kind in "iuf":
        known &= values >= 0
    return known.reshape(len(values), -1).all(axis=1)


def _for_run(given: Any, episodes: Episodes, kinds: Mapping[str, str | None]) -> dict[str, Statistic]:
    """The statistics, which get NaN in place of a negative class. One that the labels do not suit fails by itself."""
    gaps = with_gaps(episodes, kinds)
    return {
        name: replace(each, arrays={**gaps, **(each.arrays or {})}) for name, each in checked_statistics(given).items()
    }


def _sample(chunks: Episodes, held: np.ndarray, steps: int, rng: np.random.Generator) -> np.ndarray:
    """A mask of random chunks that together just reach `steps` on each side."""
    chosen = np.zeros(len(chunks), dtype=bool)
    for side in (~held, held):
        order = rng.permutation(np.flatnonzero(side))
        chosen[order[np.cumsum(chunks.lengths[order]) - chunks.lengths[order] < steps]] = True
    return chosen
