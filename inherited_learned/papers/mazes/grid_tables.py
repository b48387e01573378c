"""Section 4.2: gridness before training, its controls, path integration, and a positive control."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from inherited_learned.papers.captions import caption_of, notice
from inherited_learned.reports.cells import DECIMAL, PERCENT, Cell, Table, cell_of, derived, described, measured
from inherited_learned.reports.results import BANINO_EPOCHS, Missing, Results, Sample, Setup
from inherited_learned.tasks.arena.figures import SOURCES, best_units

_ARENA = Setup("arena", "velocity", "banino")
VELOCITY = _ARENA.made_by("grid_cells", {"train.epochs": 0})
TILED = _ARENA.made_by("grid_cells", {"train.epochs": 0}, encoding="tiles")
INTEGRATING = _ARENA.made_by("path_integration")
FULLY_TRAINED = _ARENA.made_by("grid_training", {"train.epochs": BANINO_EPOCHS})
CONTROL = Setup("box", "none", "distance_rnn", sweep="grid_control")
_COLUMNS = {
    "Grid-like": ("mean", "share", PERCENT),
    "With tiles permuted": ("mean", "null_share", PERCENT),
    "Beyond that null": ("mean", "beyond_null", PERCENT),
    "Highest score": ("mean", "highest", ".2f"),
    "Grid-like, min-max": ("minmax", "share", PERCENT),
    "With tiles permuted, min-max": ("minmax", "null_share", PERCENT),
}
_NOTE = (
    "Grid-like is the share of units that score above 0.37, in the mean form unless stated. Beyond the null is the "
    "share above the 95th percentile of the scores with tiles permuted, which is 5% where the tiles have no order. "
    "The seeds share one draw of the paths, so the SD leaves out what another would change; env.data_seed redraws them."
)


def _scores(results: Results, setup: Setup, source: str, share: str = "", highest: str = "") -> list[Cell]:
    paper = {"Grid-like": share, "Highest score": highest}
    return [
        measured(results, setup, f"gridness/{form}/{source}/{name}", style, paper.get(heading, ""))
        for heading, (form, name, style) in _COLUMNS.items()
    ]


def grid_cells(results: Results) -> Table:
    """How many units are grid-like, for each input, with and without a network."""
    cited = "23% ± 2.8%"
    rows = [
        ("Velocity, untrained", _scores(results, VELOCITY, "untrained", "0.0% ± 0.0%", "0.13")),
        ("Velocity, untrained, zero initial state", _scores(results, VELOCITY, "zero_state")),
        ("8 × 8 tiles, untrained", _scores(results, TILED, "untrained", "28.9% ± 3.5%")),
        ("8 × 8 tiles, untrained, zero initial state", _scores(results, TILED, "zero_state")),
        ("8 × 8 tiles, no network", _scores(results, TILED, "no_network")),
        (
            "Velocity, fully trained",
            _scores(results, FULLY_TRAINED, "trained", cited)
            if results.of(FULLY_TRAINED)
            else [Cell("not run", cited), *[Cell()] * (len(_COLUMNS) - 1)],
        ),
    ]
    notes = (_NOTE, "The last row is filled by sweeps=grid_training.")
    return Table("grid_cells", "Section 4.2: Grid-like units", ("Input and network", *_COLUMNS), rows, notes)


def grid_tiles(results: Results) -> Table:
    """How many units are grid-like, for each number of tiles."""
    rows = []
    for tiles in (4, 8, 16):
        setup = TILED.made_by("grid_tiles", {"train.epochs": 0, "encoding.tiles": tiles})
        for source, label in (("untrained", "untrained"), ("no_network", "no network")):
            rows.append((f"{tiles} × {tiles}, {label}", _scores(results, setup, source)))
    return Table("grid_tiles", "Grid-like units by the number of tiles", ("Tiles", *_COLUMNS), rows, (_NOTE,))


def grid_control(results: Results) -> Table:
    """A network that is known to grow grid cells, under the arena's scores and under the audit."""
    rows = [(stage.capitalize(), _scores(results, CONTROL, stage)) for stage in ("untrained", "trained")]
    return Table(
        "grid_control", "A positive control: grid-like units in the box", ("Network", *_COLUMNS), rows, (_NOTE,)
    )


def grid_control_audit(results: Results) -> Table:
    """The verdicts on the control's share of grid-like units."""

    def metric(name: str) -> str:
        return f"statistic/gridness/{name}"

    rows = []
    for label, level, gain in (
        ("Its own start", "start", "difference"),
        ("Twins", "twins", "difference_against_twins"),
    ):
        found = results.sample((CONTROL, metric(f"{gain}_low")), (CONTROL, metric("smallest_effect")))
        cells = [measured(results, CONTROL, metric(name), PERCENT) for name in (level, "trained", gain, f"{gain}_low")]
        if isinstance(found, Missing):
            rows.append((label, [*cells, cell_of(found, PERCENT)]))
        else:
            rows.append((label, [*cells, described(found, f"{np.greater(*found.values).sum()} of {len(found.runs)}")]))
    columns = ("Against", "Untrained", "Trained", "Difference", "Its interval's lower end", "Seeds judged higher")
    notes = ("A seed is judged higher if the 95% interval of its difference lies above 5 points.",)
    return Table("grid_control_audit", "A positive control: the audit of that share", columns, rows, notes)


def before_and_after(title: str, setup: Setup, results: Results, where: str) -> tuple[Figure, str]:
    """The rate maps of a network's most grid-like units, before and after training."""
    found = results.sample((setup, "gridness/mean/trained/share"))
    if isinstance(found, Missing) or "trained/maps" not in (arrays := found.runs[0].load_arrays()):
        return notice(title, found, where)
    rows = [(SOURCES[stage], stage, arrays) for stage in ("untrained", "trained")]
    return best_units(title, caption_of(found, "", one_seed=True), rows), ""


def fully_trained_units(results: Results, where: str) -> tuple[Figure, str]:
    """If they are missing, the figure names their sweep. It takes hours, so it is not offered with the others."""
    return before_and_after("The most grid-like units after full training", FULLY_TRAINED, results, where)[0], ""


def beside_fully_trained(results: Results, setup: Setup) -> Sample | Missing:
    """Seed by seed: the share of grid-like units in this untrained set-up, and in our own fully trained network."""
    trained = results.sample((FULLY_TRAINED, "gridness/mean/trained/share"))
    untrained = results.sample((setup, "gridness/mean/untrained/share"))
    if isinstance(untrained, Missing):
        return untrained
    if isinstance(trained, Missing):
        return Missing("")  # no sweep of `make paper` trains that long
    first, second = ([run.seed for run in each.runs] for each in (untrained, trained))
    _, before, after = np.intersect1d(first, second, return_indices=True)
    values = np.vstack([untrained.values[0, before], trained.values[0, after]])
    return replace(trained, runs=[trained.runs[at] for at in after], values=values) if len(after) else Missing("")


def path_integration(results: Results) -> Table:
    """The network's error of position, against estimates that do not integrate."""

    def value(name: str | None, style: str) -> Cell:
        # Only a run that trained has the second term, so an untrained one cannot stand in.
        terms = [(INTEGRATING, name or ""), (INTEGRATING, "gridness/mean/trained/share")]
        return derived(results, terms, lambda first, _: first, style) if name else Cell()

    rows = [
        (label, [value(loss, DECIMAL), value(f"{at}/position_error_m", DECIMAL), value(grids, PERCENT)])
        for label, at, loss, grids in (
            ("Untrained", "reference/untrained", "reference/untrained/loss_bits", "gridness/mean/untrained/share"),
            ("Trained", "val", "val/loss_bits", "gridness/mean/trained/share"),
            ("Always the arena's centre", "reference/centre", None, None),
            ("Always the path's start", "reference/start", None, None),
        )
    ]
    notes = ("The network is told the start, so only an error below that of the last row shows that it integrates.",)
    columns = ("Estimate", "Loss, bits", "Position error, m", "Grid-like")
    return Table("path_integration", "Path integration", columns, rows, notes)


GRID_TABLES = (grid_cells, grid_tiles, path_integration, grid_control, grid_control_audit)
GRID_FIGURES: dict[str, Callable[[Results, str], tuple[Figure, str]]] = {
    "figure_grid_trained": fully_trained_units,
    "figure_grid_control": partial(before_and_after, "A positive control: the most grid-like units", CONTROL),
}
