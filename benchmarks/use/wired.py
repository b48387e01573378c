"""Networks that are wired by hand, with each kind of code that might mislead a test of use."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

import inherited_learned as il
from benchmarks.use.cases import Case, Causes, Task, Trials, at_step, leaky, normal_causes, throughout

Step = Callable[[np.ndarray, np.ndarray], np.ndarray]  # from the (n, latents) and the (n, inputs) to either's next
_RESERVOIR = 6


@dataclass(frozen=True, eq=False)
class Wired:
    """Its latents, and some random units that see every input and are never read, are mixed into its states."""

    step: Step
    read: Step
    mixing: np.ndarray  # (latents + reservoir, units)
    reservoir: np.ndarray  # (inputs + reservoir, reservoir)
    noise: float

    @classmethod
    def of(cls, step: Step, read: Step, sizes: np.ndarray, inputs: int, rng: np.random.Generator) -> Self:
        """`sizes` say how large each latent is in the states."""
        sizes = np.append(sizes, np.full(_RESERVOIR, rng.choice([0.1, 0.5])))
        units = len(sizes) + rng.choice([4, 16, 64])
        mixing = sizes[:, None] * rng.standard_normal((len(sizes), units)) / np.sqrt(units)
        reservoir = rng.standard_normal((inputs + _RESERVOIR, _RESERVOIR)) / np.sqrt(inputs + _RESERVOIR)
        return cls(step, read, mixing, reservoir, rng.choice([0.0, 0.02]))

    def trace(self, episodes: il.Episodes, edit: Any = None) -> tuple[np.ndarray, np.ndarray]:
        """As `il.audit` asks."""
        unmixing, rng = np.linalg.pinv(self.mixing), np.random.default_rng(0)
        latents = np.zeros((len(episodes), len(self.mixing)))
        states, order, outputs = np.zeros((episodes.steps, self.mixing.shape[1])), [], []
        for time in range(episodes.lengths.max()):
            running = np.flatnonzero(episodes.lengths > time)
            rows = episodes.offsets[running] + time
            x, (own, random) = episodes.observations[rows], np.hsplit(latents[running], [-_RESERVOIR])
            after = np.hstack([self.step(own, x), np.tanh(np.hstack([x, random]) @ self.reservoir)])
            states[rows] = (after + self.noise * rng.standard_normal(after.shape)) @ self.mixing
            if edit is not None:
                states[rows] = edit(states[rows], rows)
            latents[running] = states[rows] @ unmixing
            order.append(rows)
            outputs.append(self.read(latents[running, :-_RESERVOIR], x))
        return states, np.vstack(outputs)[np.argsort(np.concatenate(order))]


def wired_case(kind: str, rng: np.random.Generator) -> Case:
    """A random one of this kind."""
    task, step, read, sizes = KINDS[kind](rng, int(rng.choice([10, 20, 40])))
    inputs = task.trials(task.causes(2, rng)).inputs.shape[2]

    def untrained(seed: int) -> Wired:
        return Wired.of(lambda z, x: 0 * z, read, np.ones(len(sizes)), inputs, np.random.default_rng(seed))

    return Case(kind, task, Wired.of(step, read, np.array(sizes), inputs, rng), _run, {"untrained": untrained})


Wiring = tuple[Task, Step, Step, Any]  # the task, the step, the read-out and the latents' sizes


def independent(rng: np.random.Generator, steps: int) -> Wiring:
    """Six leaky sums, of which some are needed equally. Three have no label."""
    read = rng.permutation(6)[: rng.integers(1, 5)]
    task, step = _sums("a b c d e f", "a b c", steps, rng)
    return task, step, lambda z, x: z[:, read], np.ones(6)


def correlated(rng: np.random.Generator, steps: int) -> Wiring:
    """`b` goes with `a`, and is unread, or adds to it, or cancels it."""
    weights = np.array([[1], [rng.choice([0, 0, 0, 0.7, -0.5])], [0], [0.5]])
    task, step = _sums("a b c d", "a b c", steps, rng, correlation=rng.choice([0.5, 0.8, 0.9]))
    return task, step, lambda z, x: z @ weights, np.ones(4)


def distractor(rng: np.random.Generator, steps: int) -> Wiring:
    """The task is to give `a`, but `b` drives the output too."""
    weights = np.array([[1], [rng.uniform(0.3, 0.7)], [0]])
    task, step = _sums("a b c", "a b c", steps, rng, has_target=True)
    return task, step, lambda z, x: z @ weights, np.ones(3)


def faint(rng: np.random.Generator, steps: int) -> Wiring:
    """Two labels have a hundredth to a ten-thousandth of the others' variance, and one of them is read."""
    size = rng.choice([0.01, 0.03, 0.1])
    task, step = _sums("a b c d", "a b c", steps, rng)
    return task, step, lambda z, x: z[:, [0, 3]], [size, size, 1, 1]


def redundant(rng: np.random.Generator, steps: int) -> Wiring:
    """Each label is held twice. Of `a` only the small copy is read, and of `b` the larger value of the two, or none."""
    task, single = _sums("a b c", "a b c", steps, rng)
    weight = rng.choice([0, 1])

    def read(z: np.ndarray, x: np.ndarray) -> np.ndarray:
        return np.column_stack([z[:, 3], weight * np.maximum(z[:, 1], z[:, 4])])

    return task, lambda z, x: single(z, np.hstack([x, x])), read, [1, 1, 1, 0.2, 1, 0.2]


def nonlinear(rng: np.random.Generator, steps: int) -> Wiring:
    """The states hold three sums and a function of each. Only the function of `a` is read, or its product with `b`."""
    task, single = _sums("a b c", "a b c", steps, rng)
    bent = (np.abs, np.square, lambda a: np.cos(2.5 * a))[rng.integers(3)]
    read = [3] if rng.random() < 0.6 else [6]

    def step(z: np.ndarray, x: np.ndarray) -> np.ndarray:
        sums = single(z[:, :3], x)
        return np.hstack([sums, bent(sums), sums[:, :1] * sums[:, 1:2]])

    return task, step, lambda z, x: z[:, read], np.ones(7)


def context_dependent(rng: np.random.Generator, steps: int) -> Wiring:
    """Two streams are summed, and the context says which is read. The labels are the cued one and the other."""
    keep, streams = rng.choice([0.7, 0.9]), normal_causes("cued uncued", steps)

    def trials(causes: Causes) -> Trials:
        context = throughout(causes["context"], steps)
        both = np.stack([causes["cued"], causes["uncued"]], axis=2)
        inputs = np.dstack([np.where(causes["order"][:, None, None], both[..., ::-1], both), 2.0 * context - 1])
        labels = {name: leaky(causes[name], keep) for name in ("cued", "uncued")}
        return Trials(inputs, {"context": causes["context"], **labels})

    def step(z: np.ndarray, x: np.ndarray) -> np.ndarray:
        return np.hstack([keep * z[:, :2] + np.sqrt(1 - keep**2) * x[:, :2], x[:, 2:]])

    def causes(count: int, rng: np.random.Generator) -> Causes:
        context = rng.integers(2, size=count)
        return {"context": context, "order": context, **streams(count, rng)}  # another context leaves the streams

    return Task(causes, trials), step, lambda z, x: np.where(z[:, 2:] > 0, z[:, 1:2], z[:, :1]), np.ones(3)


def time_varying(rng: np.random.Generator, steps: int) -> Wiring:
    """Three cues are shown once, and each then turns in a plane of its own. One or two are read back."""
    turn, read = rng.uniform(0.2, 1.0), rng.integers(1, 3)

    def trials(causes: Causes) -> Trials:
        cues = at_step(np.column_stack([causes[name] for name in "abc"]), 0, steps)
        clock = np.broadcast_to(np.arange(steps), cues.shape[:2])
        return Trials(np.dstack([cues, np.cos(turn * clock), np.sin(turn * clock)]), dict(causes))

    def step(z: np.ndarray, x: np.ndarray) -> np.ndarray:
        turned = (z[:, :3] + 1j * z[:, 3:]) * np.exp(1j * turn) + x[:, :3]
        return np.hstack([turned.real, turned.imag])

    def read_out(z: np.ndarray, x: np.ndarray) -> np.ndarray:
        return (z[:, :3] * x[:, 3:4] + z[:, 3:] * x[:, 4:5])[:, :read]

    return Task(normal_causes("a b c"), trials), step, read_out, np.ones(6)


def delayed(rng: np.random.Generator, steps: int) -> Wiring:
    """The labels are the present inputs, which move down a line of units. Only the far end of `a`'s line is read."""
    delay = rng.integers(1, 5)

    def trials(causes: Causes) -> Trials:
        return Trials(np.stack([causes[name] for name in "abc"], axis=2), dict(causes))

    task = Task(normal_causes("a b c", steps), trials)
    return task, lambda z, x: np.hstack([x, z[:, :-3]]), lambda z, x: z[:, -3:-2], np.ones(3 * delay + 3)


def nested(rng: np.random.Generator, steps: int) -> Wiring:
    """Each item belongs to a group, and has a unit of its own. The output depends on the group, or on the item too."""
    groups, members = rng.integers(2, 4), rng.integers(2, 5)
    weights = np.repeat(np.eye(groups), members, axis=0)
    if rng.random() < 0.5:
        weights = np.hstack([weights, np.tile(np.eye(members), (groups, 1))])

    def causes(count: int, rng: np.random.Generator) -> Causes:
        sizes = {"group": groups, "item": members, "other": 3}
        return {name: rng.integers(size, size=count) for name, size in sizes.items()}

    def trials(causes: Causes) -> Trials:
        item = causes["group"] * members + causes["item"]
        shown = np.hstack([np.eye(groups * members)[item], np.eye(3)[causes["other"]]])
        return Trials(at_step(shown, 0, steps), {**causes, "item": item})

    return Task(causes, trials), lambda z, x: z + x, lambda z, x: z[:, :-3] @ weights, np.ones(groups * members + 3)


def vectors(rng: np.random.Generator, steps: int) -> Wiring:
    """A position with place cells, and a heading with a ring of cells. One of the two is read."""
    places, ring = rng.uniform(-1.5, 1.5, (12, 2)), np.linspace(0, 2 * np.pi, 8, endpoint=False)
    read = slice(4, 16) if rng.random() < 0.5 else slice(16, 24)

    def trials(causes: Causes) -> Trials:
        arrow = leaky(causes["heading"], 0.8)
        labels = {"position": leaky(causes["position"], 0.8), "heading": np.arctan2(arrow[..., 1], arrow[..., 0])}
        return Trials(np.dstack([causes["position"], causes["heading"]]), labels)

    def step(z: np.ndarray, x: np.ndarray) -> np.ndarray:
        sums = 0.8 * z[:, :4] + 0.6 * x
        near = np.exp(-np.square(sums[:, None, :2] - places).sum(axis=2))
        return np.hstack([sums, near, np.exp(2 * np.cos(np.arctan2(sums[:, 3:], sums[:, 2:3]) - ring) - 2)])

    task = Task(normal_causes("position heading", steps, 2), trials, {"heading": "angle"})
    return task, step, lambda z, x: z[:, read], np.ones(24)


def fleeting(rng: np.random.Generator, steps: int) -> Wiring:
    """Three steady inputs are held only while they last, beside a perfect sum of `a`, noise, and a trace of `b`."""
    leak = rng.choice([0, 0.03, 0.06])
    steady = normal_causes("a b c")

    def trials(causes: Causes) -> Trials:
        shown = throughout(np.column_stack([causes[name] for name in "abc"]), steps)
        return Trials(np.dstack([shown, causes["noise"]]), {name: causes[name] for name in "abc"})

    def step(z: np.ndarray, x: np.ndarray) -> np.ndarray:
        return np.column_stack([x[:, :3], z[:, 3] + (z[:, 0] + leak * z[:, 1] + 2 * x[:, 3]) / steps])

    task = Task(lambda count, rng: {**steady(count, rng), "noise": rng.standard_normal((count, steps))}, trials)
    return task, step, lambda z, x: z[:, 3:], np.ones(4)


def _sums(
    names: str, labelled: str, steps: int, rng: np.random.Generator, correlation: float = 0.0, has_target: bool = False
) -> tuple[Task, Step]:
    """A leaky sum of each input, in episodes that are ragged in half of the cases. A target is the first sum."""
    keep, shortest = rng.choice([0.5, 0.9, 0.97]), rng.choice([steps // 3, steps])
    streams = normal_causes(names, steps, correlation=correlation)

    def trials(causes: Causes) -> Trials:
        inputs = np.stack([causes[name] for name in names.split()], axis=2)
        labels = {name: leaky(causes[name], keep) for name in labelled.split()}
        return Trials(inputs, labels, leaky(inputs[..., :1], keep) if has_target else None, causes["length"])

    def causes(count: int, rng: np.random.Generator) -> Causes:
        return {**streams(count, rng), "length": rng.integers(shortest, steps + 1, count)}

    return Task(causes, trials), lambda z, x: keep * z + np.sqrt(1 - keep**2) * x


def _run(network: Any, inputs: np.ndarray) -> np.ndarray:
    return network.trace(il.Episodes.from_arrays(inputs))[1].reshape(*inputs.shape[:2], -1)


KINDS = {
    "needed equally": independent,
    "correlated": correlated,
    "distractor": distractor,
    "faint": faint,
    "redundant": redundant,
    "nonlinear": nonlinear,
    "context-dependent": context_dependent,
    "turning over time": time_varying,
    "read after a delay": delayed,
    "nested": nested,
    "vectors and angles": vectors,
    "fleeting": fleeting,
}
