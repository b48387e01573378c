"""The fixed points of a map F, which takes `(rows, units)` states to the next ones and treats each row alone.

A state's *speed* is ‖F(h) − h‖, and it counts as fixed if that is below a tolerance. All lengths are in units of
`scale`, the size of the region that the network visits.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist, pdist
from torch import Tensor

from inherited_learned.analysis.basins import new_places, run_on, unseen_basins
from inherited_learned.analysis.descent import FINAL_DAMPING, Map, batches, descend, jacobians
from inherited_learned.analysis.lifetimes import lifetime

_SAME = 1e-3  # points that are closer are one
_STRIDE = 0.05  # how far a line must go on from a point
_SHORTEST, _STRICT = 0.5, 1e-6  # a line that is shorter than the first must meet the second as its tolerance
_AS_PROMISED = 0.9  # of its time constant, for which a line must hold
_RUNAWAY, _FAR = 1e3, 2.0  # times the radius of the visited and the settled states
_FURTHER_ROUNDS = 4
_RUN_ON = 16  # states for each start, since running on costs far less than solving
_NEIGHBOURS = 6  # of a piece of line, to which it may be joined
MARGIN = 1e-6  # an eigenvalue whose modulus is this close to 1 neither grows nor decays


class Line(NamedTuple):
    """Fixed points that form a continuum, by a sample of them. A ring is a line too, and a sheet has dimension 2.

    Attributes:
        points: `(sample, units)`.
        eigenvalues: `(sample, units)`, the largest in modulus first.
        dimension: 1 for a line or a ring.
        unstable: how many directions lead away from it; 0 for a line attractor.
        time_constant: in steps, how slowly the state drifts along it; infinite if it is exact. That of a line
            attractor is checked by running the map: for so long, the line keeps about 1/e of its length, or more.
    """

    points: np.ndarray
    eigenvalues: np.ndarray
    dimension: int
    unstable: int
    time_constant: float


class Found(NamedTuple):
    """The isolated points with their eigenvalues, the lines, and whether there seem to be further stable points."""

    points: np.ndarray
    eigenvalues: np.ndarray
    lines: tuple[Line, ...]
    incomplete: bool = False


@torch.no_grad()
def find_fixed_points(
    step: Map, visited: Tensor, episodes: np.ndarray, *, starts: int, tolerance: float, seed: int
) -> Found:
    """Search from the `visited` states, around and between them, likewise from the points found, and where they rest.

    `episodes` numbers each visited state's episode.
    """
    rng, centre = np.random.default_rng(seed), visited.mean(dim=0)
    scale = spread_of(visited)
    first, second = (visited[rng.integers(len(visited), size=starts)] for _ in range(2))
    kind = torch.arange(starts) % 4
    settled = run_on(step, first[kind == 0], _SAME * scale)[0]
    radius = max(float((visited - centre).norm(dim=1).max()), scale)
    settled = settled[(settled - centre).norm(dim=1) < _RUNAWAY * radius]
    radius = max([radius, *(settled - centre).norm(dim=1).tolist()])
    between = first.lerp(second, torch.from_numpy(rng.random((starts, 1))).to(first))
    initial = torch.cat([settled, first[kind == 1], _scattered(first[kind == 2], scale, rng), between[kind == 3]])
    rounding = 8 * torch.finfo(visited.dtype).eps * (float(centre.norm()) + radius)
    search = _Search(step, scale, max(tolerance * scale, rounding), rounding, centre, radius)
    points = search.solved(initial)
    known = 1
    for _ in range(_FURTHER_ROUNDS):
        if len(points) <= known or len(points) > starts / 2:  # nothing new, or a continuum
            break
        known, pairs = len(points), rng.permutation(np.transpose(np.triu_indices(len(points), k=1)))[: starts // 4]
        around = _scattered(points[rng.integers(known, size=starts // 4)], max(spread_of(points), scale), rng)
        points = search.distinct(torch.cat([points, search.solved(torch.cat([points[pairs].mean(dim=1), around]))]))
    sample = rng.permutation(len(visited))[: _RUN_ON * starts]
    ends, at_rest = run_on(step, visited[sample], _SAME * scale)
    ends, episodes = ends[at_rest], episodes[sample][at_rest.numpy()]
    points = search.distinct(torch.cat([points, search.solved(new_places(ends, points, _STRIDE * scale, starts))]))
    found = search.verified(search.sorted_out(points))
    stable = found.points[are_stable(found.eigenvalues)]
    unseen = unseen_basins(stable, ends.double().numpy(), episodes, _STRIDE * scale)
    return found._replace(incomplete=unseen >= 1 or len(stable) > starts)


def are_stable(eigenvalues: np.ndarray) -> np.ndarray:
    """(points,) mask, from each point's eigenvalues with the largest in modulus first."""
    return np.abs(eigenvalues[:, 0]) < 1 - MARGIN


def spread_of(states: Tensor) -> float:
    """The root-mean-square distance from their mean; or, if they hardly vary, their length or else 1."""
    spread, length = float(states.var(dim=0, correction=0).sum().sqrt()), float(states.mean(dim=0).norm())
    return spread if spread > 1e-4 * length else length or 1.0


@dataclass(frozen=True, eq=False)
class _Search:
    step: Map
    scale: float
    tolerance: float
    rounding: float  # the least speed that means anything
    centre: Tensor
    radius: float

    def solved(self, starts: Tensor) -> Tensor:
        ends, speeds = descend(self.step, starts, self.tolerance, self.radius)
        return self.distinct(ends[speeds < self.tolerance])

    def distinct(self, points: Tensor) -> Tensor:
        near, kept = cdist(points, points) < _SAME * self.scale, np.ones(len(points), dtype=bool)
        for index in range(len(points)):
            if kept[index]:
                kept[index + 1 :] &= ~near[index, index + 1 :]
        return points[torch.from_numpy(kept)]

    def sorted_out(self, points: Tensor) -> Found:
        """Isolated points are solved to full precision, since a slow one is found anywhere in a wide region."""
        dimension, flat = self._dimensions(points)
        exact = descend(self.step, points[dimension == 0], self.rounding, self.radius, FINAL_DAMPING)[0]
        again, flat_again = self._dimensions(exact := self.distinct(exact))
        points = torch.cat([points[dimension > 0], exact])
        dimension, flat = torch.cat([dimension[dimension > 0], again]), torch.cat([flat[dimension > 0], flat_again])
        # Far from any state that the network reaches, its gates saturate and anything stands still.
        real = ~flat | ((points - self.centre).norm(dim=1) < _FAR * self.radius)
        points, dimensions = points[real], dimension[real].numpy()
        values = np.zeros((0, points.shape[1]), dtype=complex)
        for part in batches(points) if len(points) else ():
            values = np.concatenate([values, torch.linalg.eigvals(jacobians(self.step, part)).numpy()])
        values = np.take_along_axis(values, np.argsort(-np.abs(values), axis=1, kind="stable"), axis=1)
        along = np.argsort(np.argsort(np.abs(values - 1), axis=1), axis=1) < dimensions[:, None]
        unstable = ((np.abs(values) > 1 + MARGIN) & ~along).sum(axis=1)
        states, lines = points.double().numpy(), []
        for size, away in sorted({*zip(dimensions.tolist(), unstable.tolist(), strict=True)}):
            if size:
                alike = np.flatnonzero((dimensions == size) & (unstable == away))
                for piece in (alike[on] for on in self._pieces(points[alike])):
                    lines.append(Line(states[piece], values[piece], size, away, _slowest_time(values[piece])))
        alone = np.flatnonzero(dimensions == 0)
        alone = alone[np.lexsort((*states[alone].round(6).T[::-1], unstable[alone]))]
        return Found(states[alone], values[alone], tuple(lines))

    def verified(self, found: Found) -> Found:
        """At a loose tolerance, slow states pass for a line. Those that are short, or do not hold, are solved again."""
        strict = replace(self, tolerance=max(_STRICT * self.scale, self.rounding))
        if strict.tolerance >= self.tolerance:
            return found._replace(lines=tuple(map(self._timed, found.lines)))
        # A plain decay is a line from this time constant on, since its slow part is then long enough.
        briefest = _SHORTEST * self.scale / (2 * self.tolerance)
        lines, failed = [], []
        for line in found.lines:
            timed = self._timed(line) if pdist(line.points).max(initial=0) >= _SHORTEST * self.scale else None
            if timed is None or timed.time_constant < min(briefest, line.time_constant):
                failed.append(line.points)
            else:
                lines.append(timed)
        if not failed:
            return found._replace(lines=tuple(lines))
        again = strict.sorted_out(torch.from_numpy(np.concatenate([found.points, *failed])).to(self.centre))
        return again._replace(lines=(*lines, *map(self._timed, again.lines)))

    def _timed(self, line: Line) -> Line:
        """With the time for which it holds when it is run, if its eigenvalues promise more. They see one step ahead."""
        if line.unstable:
            return line
        promised = min(line.time_constant, 1 / MARGIN)
        held = lifetime(self.step, torch.from_numpy(line.points).to(self.centre), promised, self.rounding)
        return line._replace(time_constant=held) if held < _AS_PROMISED * promised else line

    def _dimensions(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """How many directions lead from each point to further fixed points, and whether any seemed to."""
        if not len(points):
            return torch.zeros(0, dtype=torch.int64), torch.zeros(0, dtype=torch.bool)
        stride, counts, goes_on = _STRIDE * self.scale, [], []
        for part in batches(points):
            _, sizes, axes = torch.linalg.svd(jacobians(self.step, part) - torch.eye(part.shape[1]))
            slow = sizes * stride < 2 * self.tolerance
            # The length of a line is measured later. Any further direction must be slow enough to have that length.
            slower = sizes * self.scale < 2 * max(self.tolerance / _SHORTEST, _STRICT * self.scale / _STRIDE)
            counts.append((slow & slower).sum(dim=1).maximum(slow.any(dim=1)))
            # An eigenvalue of 1 is not enough: h′ = tanh(h) has one, at a lone point.
            goes_on.append(torch.zeros(len(part), dtype=torch.bool))
            for sign in (1, -1):
                open_ = (counts[-1] > 0) & ~goes_on[-1]
                goes_on[-1][open_] = self._is_near_one((part + sign * stride * axes[:, -1])[open_], stride / 4)
        return torch.cat(counts) * torch.cat(goes_on), torch.cat(counts) > 0

    def _is_near_one(self, states: Tensor, distance: Tensor | float) -> Tensor:
        ends, speeds = descend(self.step, states, self.tolerance, self.radius)
        return (speeds < self.tolerance) & ((ends - states).norm(dim=1) < distance)

    def _pieces(self, points: Tensor) -> list[np.ndarray]:
        """Masks of the points that hang together. A gap is closed if there are fixed points all along it."""
        gaps = cdist(points, points)
        joined, tried = gaps < _STRIDE * self.scale, np.zeros(gaps.shape, dtype=bool)
        while True:
            count, piece = connected_components(joined, directed=False)
            pairs: list[tuple[int, ...]] = []
            for own in piece == np.arange(count)[:, None]:
                rows, others = np.flatnonzero(own), np.flatnonzero(~own)
                others = others[np.argsort(gaps[rows][:, others].min(axis=0))]
                nearest = others[np.sort(np.unique(piece[others], return_index=True)[1])[:_NEIGHBOURS]]
                pairs += [tuple(sorted((rows[gaps[rows, other].argmin()], other))) for other in nearest]
            if not (pairs := [pair for pair in dict.fromkeys(pairs) if not tried[pair]]):
                return list(piece == np.arange(count)[:, None])
            one, other = np.transpose(pairs)
            tried[one, other] = True
            for share in (0.5, 0.25, 0.75):
                inside, gap = points[one].lerp(points[other], share), torch.from_numpy(gaps[one, other])
                on_line = self._is_near_one(inside, gap / 8).numpy()
                one, other = one[on_line], other[on_line]
            joined[one, other] = True


def _slowest_time(eigenvalues: np.ndarray) -> float:
    """1 / |ln|λ|| of each point's slowest direction, as the median over the points."""
    rates = np.abs(np.log(np.abs(eigenvalues).clip(min=MARGIN))).min(axis=1)
    return 1 / rate if (rate := float(np.median(rates))) > MARGIN else np.inf


def _scattered(states: Tensor, distance: float, rng: np.random.Generator) -> Tensor:
    return states + torch.from_numpy(rng.normal(0, distance / states.shape[1] ** 0.5, states.shape)).to(states)
