"""A run's policy, set up for the audit's engine: on the run's own split, and paired with its own step-0 weights."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from inherited_learned.auditing.arrays import checked_states
from inherited_learned.auditing.engine import Audit
from inherited_learned.auditing.interventions import Components
from inherited_learned.auditing.ladder import Store
from inherited_learned.auditing.plan import Plan
from inherited_learned.auditing.statistics.statistic import Network, Statistic, checked_statistics
from inherited_learned.auditing.subjects import OPEN_LOOP, Played, Player, States, Subjects
from inherited_learned.data.episodes import Episodes
from inherited_learned.errors import InputError
from inherited_learned.models.disrnn import DisRNN
from inherited_learned.models.model import Model, StateEdit
from inherited_learned.models.policies import LSTMPolicy
from inherited_learned.models.replay import replay

FRESH_TWINS, CONTROLS = 2, 3


@dataclass(frozen=True, eq=False)
class Policies:
    """A run's networks."""

    trained: Model
    start: Model  # at step 0
    make_twin: Callable[[int], Model]  # from a seed


def policy_audit(
    policies: Policies,
    episodes: Episodes,
    held_out: np.ndarray,
    *,
    labels: Mapping[str, str | None],
    store: Store,
    chunk_length: int | None = None,
    most_steps: int | None = None,
    by_group: bool = False,
    components: Components | None = None,
    statistics: Mapping[str, Any] | None = None,
    **options: Any,
) -> Audit:
    """`held_out` is an `(episodes,)` mask. Nothing is printed and no global state is set, so it can run in a thread.

    labels: each one's kind, or None to read it as `audit()` does. A negative class is not scored.
    most_steps: about so many are sampled from each side of the split; by default all are used.
    by_group: whether intervals are over groups, and not episodes.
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
        raise InputError(f"None of the labels {', '.join(labels)} varies in these episodes: use more of them.")
    fixed = {"labels": list(masks), "kinds": labels, "mask": masks, "held_out": held}
    plan = Plan.of(
        chunks,
        {"lesion_controls": CONTROLS, "conditional": False} | options | fixed | {"progress": False, "threads": 1},
        _for_run(statistics, chunks, labels),
    )
    plan = plan if by_group else replace(plan, split=replace(plan.split, name="episode"))
    return Audit(plan, _subjects(policies, chunks, notes, rng), store, components)


def player(policy: Model, episodes: Episodes) -> Player:
    """Its outputs are the probabilities of the actions."""

    def play(which: np.ndarray, lesion: StateEdit | None) -> Played:
        return Played(*replay(policy, episodes.select(which), lesion=lesion))

    return play


def _subjects(policies: Policies, episodes: Episodes, notes: list[str], rng: np.random.Generator) -> Subjects:
    def states_of(make: Callable[[], Model]) -> States:
        return lambda: checked_states(replay(make(), episodes).states, episodes, "The policy's states")

    def built(make: Callable[[], Model]) -> Network:
        return Network(make().eval())

    trained, start = policies.trained, states_of(lambda: policies.start)
    # Far from the small numbers that runs use for seeds, so that no twin is the step-0 network again.
    fresh = [partial(policies.make_twin, int(seed)) for seed in rng.integers(2**20, 2**31, size=FRESH_TWINS)]
    return Subjects(
        description=f"the states of the policy ({type(trained).__name__}, {trained.hidden_size} units)",
        trained=[states_of(lambda: trained)],
        starts=[start],
        twins=[start, *map(states_of, fresh)],
        twin_origin=f"1 with the step-0 weights and {FRESH_TWINS} from the network's own initialiser",
        networks={
            "trained": [partial(Network, trained)],
            "start": [partial(Network, policies.start)],
            "untrained": [partial(Network, policies.start), *(partial(built, make) for make in fresh)],
        },
        players=[player(trained, episodes)],
        start_players=[player(policies.start, episodes)],
        propagates=trained.propagates,
        notes=[*notes, *_architecture_notes(trained), OPEN_LOOP],
    )


def _architecture_notes(policy: Model) -> list[str]:
    notes = [] if policy.propagates else ["Lesions do not propagate: these states are not carried to the next step."]
    if isinstance(policy, LSTMPolicy):
        notes.append("The LSTM's hidden state is studied. Its cell state can carry what a lesion erases.")
    if isinstance(policy, DisRNN):
        notes.append(
            "The DisRNN runs without its noise, so a probe can read even a closed latent. The scores with read-out "
            "noise show how much rests on such faint traces."
        )
    return notes


def _scored(values: np.ndarray, kind: str | None) -> np.ndarray:
    known = values != "" if values.dtype.kind == "U" else values == values
    if kind == "class" and values.dtype.kind in "iuf":
        known &= values >= 0
    return known.reshape(len(values), -1).all(axis=1)


def _for_run(given: Any, episodes: Episodes, kinds: Mapping[str, str | None]) -> dict[str, Statistic]:
    """The statistics, which get NaN in place of a negative class. One that the labels do not suit fails by itself."""
    classes = {name: episodes.labels[name] for name, kind in kinds.items() if kind == "class"}
    gaps = {name: np.where(each < 0, np.nan, each) for name, each in classes.items() if each.dtype.kind in "if"}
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
