"""Models of real people's choices, compared on held-out participants."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from inherited_learned.reports.baselines import Baselines, all_baselines, baselines_for, label_of
from inherited_learned.reports.cells import DECIMAL, PERCENT, TENTHS, Cell, Table, cell_of, number
from inherited_learned.reports.estimates import interval_of
from inherited_learned.reports.folds import Folds, cross_validations, folds_of
from inherited_learned.reports.results import Missing, Results, Setup, command_for

_COGNITIVE, _LAST_TRIAL = "reference/cognitive/", "reference/memoryless/"
_NAMES = {"disrnn": "DisRNN", "gru": "GRU"}
_POOLED = ("pooled",)
_FILL_BASELINES = command_for(Setup("choices", sweep="baselines"))
_NOTE = (
    "Each participant is scored by the fold that held them out, as the geometric mean of the probabilities of their "
    "choices; chance between two responses is 0.5. Values are the mean ± SD over the n participants, and intervals are "
    "Student's, over participants. They leave out the spread between training seeds."
)
_FITS_NOTE = (
    "A pooled fit has one set of parameters for all of a fold's training participants. An individual fit predicts each "
    "trial from that participant's earlier trials, with shrinkage. Those include earlier episodes, which a network "
    "that starts each episode afresh does not see. Each fold chooses its best baseline on its training participants."
)
_EPISODES_NOTE = (
    'In rows marked "by episode", what is held out and counted is episodes. Their intervals hold for these '
    "participants, and not for a population."
)
_UNSEEN_NOTE = (
    "The networks see the columns in env.inputs and env.after. No built-in cognitive model does, but for two_step's "
    "second stage, so a gain may come from those columns alone."
)


def on_people(data: str, architecture: str, *, pretrained: bool = False) -> Setup:
    """The set-up that fits this architecture to a public data set."""
    given = {"env.data": data, "pretrain.agents": 4000 if pretrained else None}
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


class Scores(NamedTuple):
    """One model's likelihood for each held-out participant, and the runs that it comes from."""

    folds: Folds
    values: dict[str, float]
    is_baseline: bool = False  # which no setting of a network affects

    @classmethod
    def of(cls, folds: Folds, prefix: str = "") -> "Scores":
        """The network's, or those of a reference model that was scored beside it."""
        return cls(folds, folds.by_participant(prefix))


def reference_of(folds: Folds, baselines: Baselines | None) -> Scores:
    """What gains are counted from: the best baseline, or without any the run's own cognitive model."""
    return Scores(baselines.folds, baselines.best(), True) if baselines else Scores.of(folds, _COGNITIVE)


def _with_interval(scores: Scores, values: np.ndarray) -> list[Cell]:
    interval, sample = interval_of(values), scores.folds.sample(values)
    if scores.is_baseline:
        idle = [key for key in sample.runs[0].changes if not key.startswith("env.") or key.startswith("env.model")]
        sample = replace(sample, given=(*sample.given, *idle))
    cell = replace(cell_of(sample, DECIMAL), n=len(values))
    return [cell, Cell(" to ".join(number(end, DECIMAL) for end in interval) if interval else "")]


def _gain(first: Scores, second: Scores) -> list[Cell]:
    gains = np.array([value - second.values[name] for name, value in first.values.items() if name in second.values])
    if not gains.any():
        return [Cell()] * 3
    fewer, share = min(first, second, key=lambda scores: len(scores.folds.runs)), float((gains > 0).mean())
    return [*_with_interval(fewer, gains), Cell(number(share, PERCENT), mean=share)]


def _cells(scores: Scores, against: Scores, *, is_network: bool = False) -> list[Cell]:
    if not scores.values:
        return [Cell()] * 6
    latents = scores.folds.by_fold("disrnn/open_latents") if is_network else None
    own = _with_interval(scores, np.array([*scores.values.values()]))
    return [*own, *_gain(scores, against), cell_of(latents, TENTHS) if latents else Cell()]


def _columns(first: str, gain: str, who: str = "People who gain") -> tuple[str, ...]:
    rest = gain, "95% interval of the gain", who
    return first, "Likelihood", "95% interval", *rest, "Open latents, over folds"


def _filled_by(command: str, cells: list[Cell], *sources: Folds | None) -> list[Cell]:
    """Until every fold is there, the row's first cell names the command."""
    if not cells[0].text:
        return [cell_of(Missing(command), DECIMAL), *[Cell()] * (len(cells) - 1)]
    return (
        cells if all(folds and folds.whole for folds in sources) else [replace(cells[0], command=command), *cells[1:]]
    )


def _baseline_rows(baselines: Baselines) -> list[tuple[str, list[Cell]]]:
    each = {label_of(fit): baselines.by_participant(fit) for fit in baselines.fits}
    each |= {"Best pooled baseline": baselines.best(_POOLED), "Best baseline": baselines.best()}
    best = reference_of(baselines.folds, baselines)
    return [(label, _cells(best._replace(values=values), best)) for label, values in each.items()]


def _baseline_notes(baselines: Baselines) -> list[str]:
    chosen, pooled = baselines.choices_in_words(), baselines.choices_in_words(_POOLED)
    notes = [f"The best baseline is {chosen}. The best pooled one is {pooled}."]
    if names := baselines.flagged("at_limits", True):
        notes.append(f"Some pooled parameters ended at a limit of their range in: {', '.join(names)}.")
    if names := baselines.flagged("converged", False):
        notes.append(f"In one or more folds, the search had not converged for: {', '.join(names)}.")
    return [" ".join(notes)]


def people(results: Results, data: str) -> Table:
    """The networks and the baselines on one data set."""
    title, model, setups = DATA_SETS[data]
    found = {label: folds_of(results, setup) for label, setup in setups.items()}
    fullest = max(setups, key=lambda label: len(folds.runs) if (folds := found[label]) else 0)
    among, first = all_baselines(results), found[fullest]
    alone = (each for each in among if each.folds.runs[0].params["env.data"] == data)
    baselines = baselines_for(first, among) if first else next(alone, None)

    def row(source: str, prefix: str = "") -> list[Cell]:
        folds, cells = found[source], [Cell()] * 6
        if folds:
            own = baselines_for(folds, [baselines] if baselines else [])
            # A network on other folds than the baselines' has no gain on them.
            against = reference_of(folds, own) if own is baselines else Scores(folds, {})
            cells = _cells(Scores.of(folds, prefix), against, is_network=not prefix)
        return _filled_by(command_for(setups[source]), cells, folds)

    if baselines:
        rows = [
            (name, _filled_by(_FILL_BASELINES, cells, baselines.folds)) for name, cells in _baseline_rows(baselines)
        ]
        notes = [_NOTE, _FITS_NOTE, *_baseline_notes(baselines)]
    else:
        rows = [(model, row(fullest, _COGNITIVE)), ("Best baseline", _filled_by(_FILL_BASELINES, [Cell()] * 6))]
        notes = [_NOTE, "The cognitive model has one set of parameters for all of a fold's training participants."]
        if any(run.metrics.get("cognitive/at_limits") for folds in found.values() if folds for run in folds.runs):
            notes.append("Do not interpret its parameters: in one or more folds, some ended at a limit of their range.")
    rows = [("Table of what follows each input", row(fullest, _LAST_TRIAL)), *rows]
    rows += [(label, row(label)) for label in setups]
    columns = _columns("Model", "Gain on the best baseline" if baselines else "Gain on the cognitive model")
    return Table(data, f"Real people: {title}", columns, rows, notes)


def people_contrasts(results: Results) -> Table:
    """Differences between two networks, or a network and the best pooled baseline, paired by participant."""
    rows, among = [], all_baselines(results)
    for data, first, second in (
        ("fitzgerald2017", "DisRNN, pre-trained", "DisRNN"),
        ("fitzgerald2017", "GRU, pre-trained", "GRU"),
        ("fitzgerald2017", "DisRNN", "GRU"),
        ("fitzgerald2017", "DisRNN, pre-trained", "GRU, pre-trained"),
        ("dezfouli2019", "DisRNN", "GRU"),
    ):
        setups = DATA_SETS[data][2]
        one, other = folds_of(results, setups[first]), folds_of(results, setups[second])
        cells = _gain(Scores.of(one), Scores.of(other)) if one and other else [Cell()] * 3
        rows.append((f"{data}: {first} − {second}", _filled_by(command_for(setups[first]), cells, one, other)))
    for data, (_, _, setups) in DATA_SETS.items():
        for label, setup in setups.items():
            if (one := folds_of(results, setup)) and (baselines := baselines_for(one, among)):
                cells = _gain(Scores.of(one), Scores(baselines.folds, baselines.best(_POOLED), True))
                rows.append((f"{data}: {label} − best pooled baseline", cells))
    columns = ("Comparison", "Difference", "95% interval", "People who gain")
    return Table("people_contrasts", "Real people: One model against another", columns, rows, (_NOTE,))


def own_choices(results: Results) -> Table:
    """One row for each cross-validation on a table of the user's own, and for each of its baselines."""
    own = [folds for folds in cross_validations(results.groups) if folds.runs[0].source != "real"]
    among = [each for each in all_baselines(results) if each.folds.runs[0].source != "real"]
    note = _NOTE
    if all(folds.by_episode for folds in own):
        note = (
            note.replace("participant", "episode").replace("them out", "it out").replace("their choices", "its choices")
        )
    rows, notes = [], [note, *([_FITS_NOTE] if among else [])]
    for folds in (folds for folds in own if folds.trained):
        first, baselines = folds.runs[0], baselines_for(folds, among)
        label = f"{_data_label(folds)}, {first.params['architecture']}, seed {first.seed}"
        agents, model = first.params.get("pretrain.agents"), first.params.get("env.model")
        label += f", pre-trained on {agents} agents" if agents else ""
        against = Cell("best baseline" if baselines else model or "")
        rows.append((label, [*_cells(Scores.of(folds), reference_of(folds, baselines), is_network=True), against]))
    for baselines in among:
        data = _data_label(baselines.folds)
        for label, cells in _baseline_rows(baselines):
            rows.append((f"{data}, {label}", [*cells, Cell("best baseline" if cells[2].text else "")]))
        notes += [f"{data}: {text}" for text in _baseline_notes(baselines)]
    by_episode = any(folds.by_episode for folds in own)
    columns = _columns("Runs", "Gain", "People or episodes that gain" if by_episode else "People who gain")
    notes += [_EPISODES_NOTE] if by_episode else []
    notes += [_UNSEEN_NOTE] if _sets_any(own, ("env.inputs", "env.after")) else []
    if not rows:
        notes = ["There are no runs on a table of your own. docs/how-to/choices.md says how to make them."]
    return Table("own_choices", "Your own choice data", (*columns, "Gain on what"), rows, notes)


def _data_label(folds: Folds) -> str:
    first = folds.runs[0]
    name = f"{first.params['env.data'].rpartition('/')[2]} ({first.digest[:6]})"
    return f"{name}, by episode" if folds.by_episode else name


def _sets_any(each: Sequence[Folds], keys: Sequence[str]) -> bool:
    return any(folds.runs[0].params.get(key) is not None for folds in each for key in keys)


PEOPLE_TABLES: tuple[Callable[[Results], Table], ...] = (
    *(partial(people, data=data) for data in DATA_SETS),
    people_contrasts,
    own_choices,
)
