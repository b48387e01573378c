"""Audit a network that is written in JAX. It learns to report a cue after a noisy delay. The data are simulated.

All that the audit needs is a `trace` method, and a function from a seed to an untrained network.
"""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np

import inherited_learned as il

UNITS, STEPS = 16, 12


@jax.jit
def step(weights, state, inputs):
    return jnp.tanh(state @ weights["recurrent"] + inputs @ weights["input"])


@dataclass
class Network:
    weights: dict

    def trace(self, episodes, edit=None):
        """The states and the outputs, each with a row for every step of `episodes`."""
        rows = np.arange(episodes.steps).reshape(-1, STEPS)  # the episodes lie end to end, and here are equally long
        state, states = jnp.zeros((len(rows), UNITS)), np.empty((episodes.steps, UNITS))
        for now in rows.T:
            state = step(self.weights, state, episodes.observations[now])
            if edit is not None:  # a lesion, from which the network goes on
                state = edit(np.asarray(state), now)
            states[now] = state
        return states, states @ self.weights["output"]


def untrained(seed):
    shapes = {"input": (2, UNITS), "recurrent": (UNITS, UNITS), "output": (UNITS, 2)}
    keys = dict(zip(shapes, jax.random.split(jax.random.key(seed), 3), strict=True))
    return Network({name: 0.15 * jax.random.normal(keys[name], shape) for name, shape in shapes.items()})


def trials(count, rng):
    """The first input shows the cue at the first step. The second is noise."""
    cue, inputs = rng.integers(2, size=count), rng.normal(size=(count, STEPS, 2)) * [0.2, 1]
    inputs[:, 0, 0] = 4 * cue - 2
    return inputs, cue


@jax.jit
@jax.grad
def gradient(weights, inputs, cue):
    state, loss = jnp.zeros((len(cue), UNITS)), 0
    for now in range(STEPS):
        state = step(weights, state, inputs[:, now])
        loss -= jax.nn.log_softmax(state @ weights["output"])[jnp.arange(len(cue)), cue].mean() / STEPS
    return loss


rng, start = np.random.default_rng(0), untrained(0)
weights = start.weights
for _ in range(400):
    weights = jax.tree.map(lambda each, slope: each - 0.1 * slope, weights, gradient(weights, *trials(64, rng)))

inputs, cue = trials(300, rng)
episodes = il.Episodes.from_arrays(inputs, actions=np.tile(cue[:, None], STEPS), labels={"cue": cue})
report = il.audit(Network(weights), episodes, start=start, untrained=untrained)
print(report)
report.save("audit.json")
