"""The audit of one of this project's own policies, which every full run carries."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from inherited_learned.auditing.arrays import checked_states
from inherited_learned.auditing.engine import Plan, run_audit
from inherited_learned.auditing.networks import OPEN_LOOP
from inherited_learned.auditing.report.report import Report
from inherited_learned.auditing.subjects import Played, States, Subjects
from inherited_learned.data.episodes import Episodes
from inherited_learned.errors import InputError
from inherited_learned.models.disrnn import DisRNN
from inherited_learned.models.model import Model, StateEdit
from inherited_learned.models.policies import LSTMPolicy
from inherited_learned.models.replay import replay

# These keep the audit of a 127-node maze to well under a minute.
FITTED_STEPS, HELD_OUT_STEPS, FRESH_TWINS, CONTROLS = 12_000, 6000, 2, 3
_MOST_CLASSES_WITH_NOISE = 32


def audit_policy(
    trained: Model,
    untrained: Model,
    make_twin: Callable[[int], Model],
    episodes: Episodes,
    held_out: np.ndarray,
    *,
    labels: Mapping[str, str | None],
    chunk_length: int | None,
    title: str,
    seed: int = 0,
    steps: tuple[int, int] | None = None,
    by_group: bool = False,
) -> Report:
    """`labels` gives each label's kind, and a negative class is not scored. `held_out` is an `(episodes,)` mask.

    A label of kind None is read as `audit()` reads it.
    About so many `steps` are sampled from each side. With `by_group`, intervals are over groups and not episodes.
    It prints nothing and sets no global state, so it can run in a thread.
    """
    # A chunk starts from a reset state, but stays on the same side of the split as the rest of its episode.
    chunks = replace(episodes, groups=np.arange(len(episodes)))
    chunks = chunks if chunk_length is None else chunks.chunked(chunk_length)
    rng, held = np.random.default_rng(seed), np.asarray(held_out)[chunks.groups]
    fitted, tested = steps or (FITTED_STEPS, HELD_OUT_STEPS)
    chosen = _sample(chunks, ~held, fitted, rng) | _sample(chunks, held, tested, rng)
    sample, held, notes = chunks.select(chosen), held[chosen], list[str]()
    if by_group:
        sample = replace(sample, groups=np.asarray(episodes.groups)[sample.groups])
    if not chosen.all():
        notes.append(
            f"This is a random sample of {sample.steps:,} of the run's {episodes.steps:,} steps. Probes fitted to so "
            "few score lower than those fitted to all, most of all for faint traces and many classes, "
            "so a learned part can look larger here."
        )
    if chunk_length is not None:
        notes.append(f"The state, and the step number, are reset every {chunk_length} steps, as in training.")
    if not trained.propagates:
        notes.append("Lesions do not propagate: these states are not carried to the next step.")
    if isinstance(trained, LSTMPolicy):
        notes.append("The LSTM's hidden state is studied and lesioned. Its cell state can carry what was erased.")
    if isinstance(trained, DisRNN):
        notes.append(
            "The DisRNN runs without its noise, so a probe can read even a closed latent. The scores with read-out "
            "noise show how much rests on such faint traces."
        )
    masks = {}
    for name, kind in labels.items():
        values = sample.labels[name]
        scored = values >= 0 if kind == "class" and values.dtype.kind in "iuf" else np.ones(len(values), dtype=bool)
        scored &= (values != "" if values.dtype.kind == "U" else values == values).reshape(len(values), -1).all(axis=1)
        on_each_side = len(np.unique(held[sample.episode_index[scored]])) == 2
        if on_each_side and (values[scored] != values[scored][0]).any():
            masks[name] = scored
        else:
            notes.append(f"{name!r} is left out: it does not vary, or is not scored on both sides of the split.")
    if not masks:
        raise InputError(f"None of the labels {', '.join(labels)} varies in these episodes: use more of them.")
    options = {"labels": list(masks), "kinds": labels, "mask": masks, "held_out": held, "lesion_controls": CONTROLS}
    plan = Plan.of(sample, options | {"conditional": False, "title": title, "seed": seed, "progress": False})

    slow = [target.name for target in plan.targets if len(target.classes) > _MOST_CLASSES_WITH_NOISE]
    notes += [f"To save time, {name!r} is not decoded again with read-out noise." for name in slow]
    targets = [replace(target, with_noise=target.name not in slow) for target in plan.targets]

    def states_of(policy: Model) -> States:
        return lambda: checked_states(replay(policy, sample).states, sample, "The policy's states")

    def play(which: np.ndarray, lesion: StateEdit | None) -> Played:
        return Played(*replay(trained, sample.select(which), lesion=lesion))

    # Far from the small numbers that runs use for seeds, so that no twin is the step-0 network again.
    twins = [untrained, *(make_twin(int(drawn)) for drawn in rng.integers(2**20, 2**31, size=FRESH_TWINS))]
    subjects = Subjects(
        description=f"the states of the policy ({type(trained).__name__}, {trained.hidden_size} units)",
        trained=[states_of(trained)],
        twins=[states_of(twin) for twin in twins],
        twin_origin=f"1 with the step-0 weights and {FRESH_TWINS} from the network's own initialiser",
        players=[play],
        propagates=trained.propagates,
        notes=[*notes, OPEN_LOOP],
    )
    if by_group:
        return run_audit(replace(plan, targets=targets), subjects)
    report = run_audit(replace(plan, targets=targets, split=replace(plan.split, name="episode")), subjects)
    return replace(report, setup=replace(report.setup, episodes=report.setup.units))


def _sample(chunks: Episodes, allowed: np.ndarray, steps: int, rng: np.random.Generator) -> np.ndarray:
    """A mask of random chunks that together just reach `steps`."""
    order = rng.permutation(np.flatnonzero(allowed))
    before = np.cumsum(chunks.lengths[order]) - chunks.lengths[order]
    return np.isin(np.arange(len(chunks)), order[before < steps])
