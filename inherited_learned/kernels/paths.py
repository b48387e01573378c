"""One tick of the simulated rats in the arena. docs/method/mazes.md has the motion model."""

import math

import numpy as np

from inherited_learned.kernels.compiling import compiler

_kernel = compiler()


@_kernel
def _wrapped(angle: float) -> float:
    turned = angle + math.pi
    return (turned if 0 <= turned < 2 * math.pi else turned % (2 * math.pi)) - math.pi


@_kernel
def move_rats(
    position: np.ndarray,  # (rats, 2): these two are updated in place
    heading: np.ndarray,
    distance: np.ndarray,  # how far each would go in the open
    turn: np.ndarray,
    half_side: float,
    wall_zone: float,
    wall_slowing: float,
) -> None:
    """A rat that is near a wall and heading into it slows, and turns to run along it."""
    for i in range(len(heading)):
        x, y, facing, step = position[i, 0], position[i, 1], heading[i] + turn[i], distance[i]
        if half_side - max(abs(x), abs(y)) < wall_zone:
            gaps = half_side - x, half_side - y, half_side + x, half_side + y  # to the east, north, west and south
            into_wall = _wrapped(heading[i] - gaps.index(min(gaps)) * math.pi / 2)
            if abs(into_wall) < math.pi / 2:
                facing += math.copysign(math.pi / 2 - abs(into_wall), into_wall)
                step *= wall_slowing
        heading[i] = facing = _wrapped(facing)
        position[i, 0] = min(max(x + step * math.cos(facing), -half_side), half_side)
        position[i, 1] = min(max(y + step * math.sin(facing), -half_side), half_side)
