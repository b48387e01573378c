"""MiniGrid's memory task, seen in pixels, and a scripted expert. All of the data is simulated.

A key or a ball lies in a room at the west end of a hallway. At the east end, out of sight of it, lie one of each, and
the agent is rewarded for walking to the one that matches. It starts anywhere along the way, facing east.
"""

from dataclasses import replace

import gymnasium
import numpy as np
from minigrid.wrappers import ImgObsWrapper, RGBImgPartialObsWrapper

import inherited_learned as il

VIEW, TILE, MOST_STEPS = 5, 6, 40  # the agent sees VIEW × VIEW squares, each TILE pixels wide
LEFT, RIGHT, FORWARD = range(3)
EAST, SOUTH, WEST, NORTH = range(4)


def make_env() -> gymnasium.Env:
    """A floor of 9 × 9 squares, walls included."""
    env = gymnasium.make("MiniGrid-MemoryS9-v0", agent_view_size=VIEW, max_steps=MOST_STEPS)
    env = ImgObsWrapper(RGBImgPartialObsWrapper(env, tile_size=TILE))
    env.action_space = gymnasium.spaces.Discrete(3)  # it never needs to pick anything up
    return env


class Expert:
    """Walks west until it has seen the cue, and then to the match. It slips at random, so that it shows recoveries."""

    def __init__(self, slips: float, seed: int) -> None:
        self.slips, self.rng = slips, np.random.default_rng(seed)

    def labels(self, env: gymnasium.Env, observation: np.ndarray, info: dict) -> dict:
        """What is true at this step, and the action that the expert means to take."""
        world = env.unwrapped
        cue, (x, y) = (1, world.height // 2 - 1), world.agent_pos
        in_view = world.agent_sees(*cue)
        self.knows = in_view or (world.step_count > 0 and self.knows)
        self.action = _turn_or_step(world.agent_dir, self._direction(world))
        # At the junction the view and the agent's own turn give the cue away, so it is not scored there.
        remembered = self.knows and not in_view and x < world.success_pos[0]
        return {
            "position": np.array([x, y], dtype=float),
            "heading": ("east", "south", "west", "north")[world.agent_dir],
            "cue": world.grid.get(*cue).type if remembered else None,
            "meant": self.action,
            "key_north": world.grid.get(world.success_pos[0], world.height // 2 - 2).type == "key",
        }

    def __call__(self, observation: np.ndarray) -> int:
        return self.rng.integers(3) if self.rng.random() < self.slips else self.action

    def _direction(self, world) -> int:
        (x, y), middle = world.agent_pos, world.height // 2
        if self.knows and x == world.success_pos[0]:
            return NORTH if world.success_pos[1] < middle else SOUTH
        if y != middle:
            return NORTH if y > middle else SOUTH
        return EAST if self.knows else WEST


def _turn_or_step(heading: int, wanted: int) -> int:
    return (FORWARD, RIGHT, RIGHT, LEFT)[(wanted - heading) % 4]


def demonstrations(episodes: int, slips: float, data_seed: int) -> il.Episodes:
    """The expert's walks. The actions to imitate are those that it meant, and not its slips.

    The right turn is the XOR of the cue and the side that the key lies on, so with even sides neither alone predicts
    it, and training stalls. Only a quarter of the walks with the key to the south are therefore kept.
    """
    expert = Expert(slips, data_seed)
    walks = il.collect_episodes(make_env(), expert, episodes, labels=expert.labels, seed=data_seed * episodes)
    labels = dict(walks.labels)
    kept = labels.pop("key_north")[walks.offsets[:-1]].astype(bool) | (np.arange(episodes) % 4 == 0)
    return replace(walks, actions=labels.pop("meant").astype(np.int64), labels=labels).select(kept)
