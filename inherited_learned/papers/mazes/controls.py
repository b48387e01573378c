"""What the stricter controls leave of the first paper's effects."""

from functools import partial

import numpy as np
from matplotlib.figure import Figure

from inherited_learned.analysis.findings import STAGES
from inherited_learned.papers.captions import caption_of, cite, notice, shared_legend
from inherited_learned.papers.mazes.beyond_tables import targets
from inherited_learned.reports.cells import (
    DECIMAL,
    PERCENT,
    PROBE_NOTE,
    RADIAL,
    RADIAL_RANDOM,
    TREE,
    TREE_RANDOM,
    Cell,
    Table,
    derived,
    measured,
)
from inherited_learned.reports.plots import draw_bars, new_figure
from inherited_learned.reports.results import Missing, Results

_ON_ACTIONS = TREE.made_by("actions", {"target": "actions"})
_CODES = (  # the label, the runs, the metric around its rung, and the paper's gain over the untrained network
    ("Tree: node", TREE, "node/{}", "9.7%"),
    ("Tree: previous action", TREE, "previous_action/{}", "7.3%"),
    ("Tree, random encoding: node, balanced", TREE_RANDOM, "node/{}/balanced", "67.6%"),
    ("Radial: visit bits", RADIAL, "visit_bits/{}", "11.1%"),
    ("Radial: N visited", RADIAL, "n_visited/{}", "28.4%"),
    ("Radial, random encoding: node", RADIAL_RANDOM, "node/{}", "19.5%"),
)


def _surviving(trained: np.ndarray, before: np.ndarray, paper: np.ndarray, paper_before: np.ndarray) -> np.ndarray:
    return (trained - before) / (paper - paper_before)


def probe_gains(results: Results) -> Table:
    """What training adds to each code: by the paper's probe, by ours, and under read-out noise."""
    rows = []
    for label, setup, name, paper in (*_CODES, ("Tree, trained on real actions: node", _ON_ACTIONS, "node/{}", "")):
        theirs, plain, noisy = (
            [(setup, f"{protocol}/{name.format(stage + suffix)}") for stage in STAGES[::-1]]
            for protocol, suffix in (("paper_probe", ""), ("probe", ""), ("probe", "_noisy"))
        )
        cells = [derived(results, theirs, np.subtract, PERCENT, paper)]
        for terms in (plain,) if setup is _ON_ACTIONS else (plain, noisy):
            cells += [
                derived(results, terms, np.subtract, PERCENT),
                derived(results, terms + theirs, _surviving, ".0%"),
            ]
        rows.append((label, [*cells, Cell(), Cell()][:5]))
    columns = (
        "Code",
        "Paper probe",
        "Scale-free probe",
        "Share that survives",
        "With read-out noise",
        "Share with noise",
    )
    notes = (
        "Each value is the trained network's accuracy less the untrained one's. An untrained network's memory is "
        "faint, and a probe with a fixed penalty misses what is faint, so it credits training with making it louder. "
        "The scale-free probe reads it all. Read-out noise of a tenth of the states' SD asks how much a noisy reader "
        "could.",
        PROBE_NOTE,
    )
    return Table("controls_probes", 'How much of the "learned" gain survives', columns, rows, notes)


def probe_baselines(results: Results) -> Table:
    """The trained network's lead over the input, the clock, a look-up table and the filters."""
    rows = []
    for label, setup, name, _ in _CODES:
        name = name.removesuffix("/balanced")
        others = [f"probe/{name.format(rung)}" for rung in ("input", "clock", "lookup")]
        others += [f"filter/{each}/accuracy" for each in ("observations", "second_order") if name.startswith("node")]
        trained = (setup, f"probe/{name.format('trained')}")
        cells = [derived(results, [trained, (setup, other)], np.subtract, PERCENT) for other in others]
        rows.append(
            (label.removesuffix(", balanced"), [measured(results, *trained, PERCENT), *cells, Cell(), Cell()][:6])
        )
    columns = (
        "Code",
        "Trained",
        "− input",
        "− clock",
        "− look-up table",
        "− the paper's filter",
        "− second-order filter",
    )
    notes = (
        "The scale-free probe's accuracy, and its lead over readers that need no training of a network. The clock "
        "knows only the step number. The second-order filter sees the same observations as the paper's, but allows "
        "that a choice depends on where the animal came from. A lead near or below zero means that the baseline "
        "explains it.",
    )
    return Table("controls_baselines", "The trained network against the clock and the filters", columns, rows, notes)


def matched_lesions(results: Results) -> Table:
    """The cost of each lesion in log-likelihood, against controls that remove as much variance."""
    rows = []
    for maze, setup in (("Tree", TREE), ("Radial", RADIAL)):
        for key, label, paper in (("pc1", "PC1", "−0.210"), ("pcs2_4", "PCs 2–4", "−0.266")):
            for stem, how in (("lesion", "to zero"), ("lesion_to_mean", "to the mean")):
                own, control = ((setup, f"{stem}/{name}/trained/delta_ll_bits") for name in (key, f"matched_{key}"))
                value = partial(measured, results, setup)
                cells = [
                    value(own[1], DECIMAL, paper if setup is TREE and stem == "lesion" else ""),
                    value(control[1], DECIMAL),
                    value(f"{stem}/matched_{key}/trained/rank", ".0f"),
                    derived(results, [own, control], np.subtract, DECIMAL),
                ]
                rows.append((f"{maze}: {label}, {how}", cells))
    notes = (
        "The paper's control is one random direction, which holds almost no variance. Ours is a random subspace that "
        "holds as much as the lesion does. Projecting to zero also moves the mean state, and to the mean does not.",
    )
    columns = ("Lesion", "ΔLL", "Matched control", "Its dimensions", "Beyond the control")
    return Table("controls_lesions", "Lesions against matched controls", columns, rows, notes)


def matched_rollouts(results: Results) -> Table:
    """The effect of each lesion on closed-loop behaviour, against its matched control."""
    rows = []
    for outcome, setup, metric in (
        ("Tree, finds water", TREE, "success"),
        ("Radial, visits all tips", RADIAL, "success"),
        ("Radial, revisits", RADIAL, "revisit_rate"),
    ):
        for key, label in (("pc1", "PC1"), ("pcs2_4", "PCs 2–4")):
            intact, own, control = (
                (setup, f"rollout/{name}/trained/{metric}") for name in ("none", key, f"matched_{key}")
            )
            pairs = ([own, intact], [control, intact], [own, control])
            rows.append((f"{outcome}: {label}", [derived(results, pair, np.subtract, PERCENT) for pair in pairs]))
    notes = ("The change in each rate from the intact network's, when it chooses its own moves.",)
    columns = ("Outcome and lesion", "Change", "Matched control", "Beyond the control")
    return Table("controls_rollouts", "Behaviour under lesions, against matched controls", columns, rows, notes)


def headline(results: Results, where: str) -> tuple[Figure, str]:
    """The summary figure: the depth and node codes, before and after training."""
    title = "A GRU that imitates mice in a maze, before and after training"
    panels = {
        "Depth on the first component": ("pc1_rho", "correlation", ["0.865", "0.890"]),
        "Node, by the paper's probe\n(our reconstruction)": ("paper_probe/node", "accuracy", ["15.8%", "25.5%"]),
        "Node, by our\nscale-free probe": ("probe/node", "accuracy", ["", ""]),
    }
    found = results.sample(*((TREE, f"{stem}/{stage}") for stem, _, _ in panels.values() for stage in STAGES))
    if isinstance(found, Missing):
        return notice(title, found, where)
    figure = new_figure(title, caption_of(found, "Bars are means and dots are seeds."), (8, 3.2))
    for k, (axes, (label, (_, unit, paper))) in enumerate(zip(figure.subplots(1, 3), panels.items(), strict=True)):
        places = draw_bars(axes, [label], {stage: [found.values[2 * k + i]] for i, stage in enumerate(STAGES)})
        cite(axes, np.concatenate(list(places.values())) + 0.1, paper)
        axes.set(ylabel=unit, ylim=(0, 1.15 * found.values[2:].max() if k else 1))
    shared_legend(figure)
    return figure, ""


CONTROL_TABLES = (probe_gains, probe_baselines, matched_lesions, matched_rollouts, targets)
