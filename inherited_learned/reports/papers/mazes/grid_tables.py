"""Section 4.2: gridness before training, its controls, and path integration."""

from inherited_learned.reports.cells import DECIMAL, PERCENT, Cell, Table, derived, measured
from inherited_learned.reports.results import BANINO_EPOCHS, Results, Setup

_ARENA = Setup("arena", "velocity", "banino")
VELOCITY = _ARENA.made_by("grid_cells", {"train.epochs": 0})
TILED = _ARENA.made_by("grid_cells", {"train.epochs": 0}, encoding="tiles")
INTEGRATING = _ARENA.made_by("path_integration")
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
    trained = _ARENA.made_by("path_integration", {"train.epochs": BANINO_EPOCHS})
    cited = "23% ± 2.8%"
    rows = [
        ("Velocity, untrained", _scores(results, VELOCITY, "untrained", "0.0% ± 0.0%", "0.13")),
        ("Velocity, untrained, zero initial state", _scores(results, VELOCITY, "zero_state")),
        ("8 × 8 tiles, untrained", _scores(results, TILED, "untrained", "28.9% ± 3.5%")),
        ("8 × 8 tiles, untrained, zero initial state", _scores(results, TILED, "zero_state")),
        ("8 × 8 tiles, no network", _scores(results, TILED, "no_network")),
        (
            "Velocity, fully trained",
            _scores(results, trained, "trained", cited)
            if results.of(trained)
            else [Cell("not run", cited), *[Cell()] * (len(_COLUMNS) - 1)],
        ),
    ]
    notes = (_NOTE, f"The last row is filled by sweeps=path_integration train.epochs={BANINO_EPOCHS}.")
    return Table("grid_cells", "Section 4.2: Grid-like units", ("Input and network", *_COLUMNS), rows, notes)


def grid_tiles(results: Results) -> Table:
    """How many units are grid-like, for each number of tiles."""
    rows = []
    for tiles in (4, 8, 16):
        setup = TILED.made_by("grid_tiles", {"train.epochs": 0, "encoding.tiles": tiles})
        for source, label in (("untrained", "untrained"), ("no_network", "no network")):
            rows.append((f"{tiles} × {tiles}, {label}", _scores(results, setup, source)))
    return Table("grid_tiles", "Grid-like units by the number of tiles", ("Tiles", *_COLUMNS), rows, (_NOTE,))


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


GRID_TABLES = (grid_cells, grid_tiles, path_integration)
