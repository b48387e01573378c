"""What a search for fixed points found."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from inherited_learned.analysis.fixed_points import MARGIN, Line, are_stable
from inherited_learned.data.episodes import Episodes
from inherited_learned.data.files import write_bytes
from inherited_learned.errors import InputError, counted

if TYPE_CHECKING:
    from matplotlib.figure import Figure

INCOMPLETE = "There seem to be further stable points. Give more episodes, or more starts."


@dataclass(frozen=True, eq=False, repr=False)
class FixedPoints:
    """The isolated points, with the stable ones first. Those that form a continuum are in `lines`, and not counted.

    A state is all that the layer carries on, side by side: for an LSTM, every layer's hidden state and then the cells.

    Attributes:
        points: `(points, units)`.
        eigenvalues: `(points, units)`, of each point's Jacobian, the largest in modulus first.
        lines: each continuum of fixed points, such as a line attractor.
        incomplete: whether there seem to be stable points that the search missed.
        visited: `(steps, units)`, the states in `episodes`.
        episodes: the sample that the search started from.
        starts: from how many states it searched.
        input: the constant input at which the points are fixed.
    """

    points: np.ndarray
    eigenvalues: np.ndarray
    lines: tuple[Line, ...]
    incomplete: bool
    visited: np.ndarray
    episodes: Episodes
    starts: int
    input: np.ndarray

    @property
    def unstable(self) -> np.ndarray:
        """(points,): how many directions lead away from each."""
        return (np.abs(self.eigenvalues) > 1 + MARGIN).sum(axis=1)

    @property
    def stable(self) -> np.ndarray:
        """(points,) mask: every direction leads back. An eigenvalue of modulus 1 is neither stable nor unstable."""
        return are_stable(self.eigenvalues)

    @property
    def time_constants(self) -> np.ndarray:
        """(points, units): −1 / ln|λ|, in steps. It is negative for a direction that grows."""
        moduli = np.abs(self.eigenvalues)
        with np.errstate(divide="ignore"):
            return np.where(np.abs(moduli - 1) <= MARGIN, np.inf, -1 / np.log(moduli))

    def figure(self, colour_by: str | None = None) -> "Figure":
        """The points over the trajectories, which a label may colour; and their eigenvalues."""
        from inherited_learned.dynamics.figure import draw_fixed_points

        return draw_fixed_points(self, colour_by)

    def save(self, path: str | os.PathLike[str], colour_by: str | None = None) -> None:
        """Write `figure` to a `.png`, `.pdf` or `.svg` file."""
        from inherited_learned.auditing.report.style import image_of

        if (kind := (path := Path(path).expanduser()).suffix[1:].lower()) not in ("png", "pdf", "svg"):
            raise InputError(f"{path.name} must end in .png, .pdf or .svg.")
        write_bytes(path, image_of(self.figure(colour_by), kind))

    def __repr__(self) -> str:
        counts = np.bincount(self.unstable, minlength=1)
        kinds = [f"{self.stable.sum()} stable"] if self.stable.any() else []
        kinds += [f"{counts[0] - self.stable.sum()} marginal"] if counts[0] > self.stable.sum() else []
        kinds += [f"{n} with {counted(away, 'unstable direction')}" for away, n in enumerate(counts) if away and n]
        words = [f"{counted(len(self.points), 'isolated fixed point')}: {', '.join(kinds)}."] if kinds else []
        if self.stable.any():
            words.append(
                f"The slowest decay has a time constant of {self.time_constants[self.stable].max():.3g} steps."
            )
        words += [INCOMPLETE] if self.incomplete else []
        for line in self.lines:
            shape = "A line" if line.dimension == 1 else f"A {line.dimension}-dimensional continuum"
            away = counted(line.unstable, "unstable direction") if line.unstable else "no unstable direction"
            drift = f" and a time constant of {line.time_constant:.3g} steps" if line.time_constant < np.inf else ""
            words.append(f"{shape} of fixed points, with {away}{drift}.")
        shown = np.array2string(np.asarray(self.input), precision=3, threshold=8, separator=", ")
        return " ".join(
            [*(words or [f"No fixed point was found from {self.starts} starts."]), f"The input is {shown}."]
        )
