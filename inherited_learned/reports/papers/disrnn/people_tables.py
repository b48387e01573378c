"""Models of real people's choices, compared on held-out participants."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from inherited_learned.analysis.statistics import bca_interval
from inherited_learned.reports.cells import DECIMAL, PERCENT, TENTHS, Cell, Table, cell_of, number
from inherited_learned.reports.folds import Folds, cross_validations, folds_of
from inherited_learned.reports.results import Missing, Results, Setup, command_for

_COGNITIVE, _LAST_TRIAL = "reference/cognitive/", "reference/memoryless/"
_NAMES = {"disrnn": "DisRNN", "gru": "GRU"}
_COLUMNS = ("Likelihood", "95% interval", "Gain on the cognitive model", "95% interval of the gain", "People who gain")
_NOTE = (
    "Each participant is scored by the fold that held them out, as the geometric mean of the probabilities of their "
    "choices; chance between two responses is 0.5. Values are the mean ± SD over the n participants, and intervals are "
    "BCa over participants. They leave out the spread between training seeds."
)


def on_people(data: str, architecture: str, *, pretrained: bool = False) -> Setup:
    """The set-up that fits this architecture to a public data set."""
    given = {"env.data": data, "pretrain.agents": 4000 if pretrained else "null"}
    sweep = "pipeline" if data == "fitzgerald2017" else "dezfouli"
    return Setup("choices", "onehot", architecture).made_by(sweep, given)


PIPELINE = on_people("fitzgerald2017", "disrnn", pretrained=True)
DATA_SETS = {  # each with its title, its cognitive model, and the networks that are compared
    data: (
        title,
        model,
        {
            f"{_NAMES[name]}, pre-trained" if pretrained else _NAMES[name]: on_people(data, name, pretrained=pretrained)
            for name in ("gru", "disrnn")
            for pretrained in pretraining
        },
    )
    for data, title, model, pretraining in (
        ("fitzgerald2017", "A hidden-context reversal task (FitzGerald et al.)", "Bayesian filter", (False, True)),
        ("dezfouli2019", "A two-armed bandit (Dezfouli et al.)", "Q-learning", (False,)),
    )
}


def _with_interval(folds: Folds, values: np.ndarray) -> list[Cell]:
    interval = bca_interval(values)
    cell = replace(cell_of(folds.sample(values), DECIMAL), n=len(values))
    return [cell, Cell(" to ".join(number(end, DECIMAL) for end in interval) if interval else "")]


def _gain(folds: Folds, first: dict[str, float], second: dict[str, float]) -> list[Cell]:
    gains = np.array([value - second[name] for name, value in first.items() if name in second])
    if not len(gains):
        return [Cell()] * 3
    return [*_with_interval(folds, gains), Cell(number((gains > 0).mean(), PERCENT), mean=float((gains > 0).mean()))]


def _scores(folds: Folds, prefix: str = "") -> list[Cell]:
    if not (own := folds.by_participant(prefix)):
        return [Cell()] * len(_COLUMNS)
    cognitive = {} if prefix == _COGNITIVE else folds.by_participant(_COGNITIVE)
    return [*_with_interval(folds, np.array([*own.values()])), *_gain(folds, own, cognitive)]


def _row(setup: Setup, folds: Folds | None, cells: list[Cell]) -> list[Cell]:
    """Until every fold is there, the row's first cell names the command."""
    if folds is None or not cells[0].text:
        return [cell_of(Missing(command_for(setup)), DECIMAL), *[Cell()] * (len(cells) - 1)]
    return cells if folds.whole else [replace(cells[0], command=command_for(setup)), *cells[1:]]


def _open_latents(folds: Folds | None) -> Cell:
    found = folds.by_fold("disrnn/open_latents") if folds else None
    return cell_of(found, TENTHS) if found else Cell()


def people(results: Results, data: str) -> Table:
    """The networks and the reference models on one data set."""
    title, model, setups = DATA_SETS[data]
    found = {label: folds_of(results, setup) for label, setup in setups.items()}
    fullest = max(setups, key=lambda label: len(folds.runs) if (folds := found[label]) else 0)
    listed = [(model, fullest, _COGNITIVE), ("Table of what follows each input", fullest, _LAST_TRIAL)]
    rows = []
    for label, source, prefix in [*listed, *((label, label, "") for label in setups)]:
        folds = found[source]
        cells = _scores(folds, prefix) if folds else [Cell()] * len(_COLUMNS)
        rows.append((label, _row(setups[source], folds, [*cells, _open_latents(None if prefix else folds)])))
    notes = [_NOTE, "The cognitive model has one set of parameters for all of a fold's training participants."]
    if any(run.metrics.get("cognitive/at_limits") for folds in found.values() if folds for run in folds.runs):
        notes.append("Do not interpret its parameters: in one or more folds, some ended at a limit of their range.")
    return Table(data, f"Real people: {title}", ("Model", *_COLUMNS, "Open latents (n folds)"), rows, notes)


def people_contrasts(results: Results) -> Table:
    """Differences between two networks, paired by participant."""
    rows = []
    for data, first, second in (
        ("fitzgerald2017", "DisRNN, pre-trained", "DisRNN"),
        ("fitzgerald2017", "GRU, pre-trained", "GRU"),
        ("fitzgerald2017", "DisRNN", "GRU"),
        ("fitzgerald2017", "DisRNN, pre-trained", "GRU, pre-trained"),
        ("dezfouli2019", "DisRNN", "GRU"),
    ):
        setups = DATA_SETS[data][2]
        one, other = folds_of(results, setups[first]), folds_of(results, setups[second])
        fewer = min(one, other, key=lambda folds: len(folds.runs)) if one and other else None
        cells = _gain(fewer, one.by_participant(), other.by_participant()) if fewer and one and other else [Cell()] * 3
        rows.append((f"{data}: {first} − {second}", _row(setups[first], fewer, cells)))
    columns = ("Comparison", "Difference", "95% interval", "People who gain")
    return Table("people_contrasts", "Real people: One network against another", columns, rows, (_NOTE,))


def own_choices(results: Results) -> Table:
    """One row for each cross-validation on a table of the user's own."""
    rows = []
    for folds in cross_validations(results.groups):
        first = folds.runs[0]
        if first.source != "real":
            name = first.params["env.data"].rpartition("/")[2]
            label = f"{name} ({first.digest[:6]}), {first.params['architecture']}, seed {first.seed}"
            agents = first.params["pretrain.agents"]
            label += "" if agents == "null" else f", pre-trained on {agents} agents"
            rows.append((label, [*_scores(folds), _open_latents(folds)]))
    notes = (_NOTE if rows else "There are no runs on a table of your own. docs/disrnn.md says how to make them.",)
    return Table("own_choices", "Your own choice data", ("Runs", *_COLUMNS, "Open latents (n folds)"), rows, notes)


PEOPLE_TABLES: tuple[Callable[[Results], Table], ...] = (
    *(partial(people, data=data) for data in DATA_SETS),
    people_contrasts,
    own_choices,
)
