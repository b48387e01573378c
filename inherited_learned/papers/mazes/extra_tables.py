"""Tables of what the paper reports only in its text, and of the comparisons across seeds."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from inherited_learned.analysis.findings import STAGES
from inherited_learned.papers.comparisons import compare_paired
from inherited_learned.papers.mazes.pooled import MODELS, pooled_rsa
from inherited_learned.papers.mazes.tables import LESIONS, lesion_table
from inherited_learned.reports.cells import (
    DECIMAL,
    FINE,
    PERCENT,
    PROBE_COLUMNS,
    PROBE_NOTE,
    RADIAL,
    RADIAL_MLP,
    RADIAL_RANDOM,
    TENTHS,
    TREE,
    TREE_MLP,
    TREE_RANDOM,
    WHOLE,
    Cell,
    Table,
    both_probes,
    cell_of,
    described,
    measured,
    number,
    of_group,
)
from inherited_learned.reports.results import Missing, Results, Sample, Setup, Term, first_of

_SETUPS = {"Tree": TREE, "Tree, random": TREE_RANDOM, "Radial": RADIAL, "Radial, random": RADIAL_RANDOM}
_ROLLED_OUT = ("pc1", "pcs2_4", "random", "matched_pc1", "matched_pcs2_4")


def _contrasts() -> list[tuple[str, Term, Term, str, str]]:
    def gain(label: str, setup: Setup, stem: str, style: str, paper: str = "", suffix: str = "") -> tuple:
        pair = ((setup, f"{stem}/{stage}{suffix}") for stage in ("trained", "untrained"))
        return (f"{label}: trained − untrained", *pair, style, paper)

    def against(label: str, setup: Setup, first: str, second: str, style: str, paper: str = "") -> tuple:
        return label, (setup, first), (setup, second), style, paper

    lesion = "lesion/{}/trained/ll_bits".format
    return [
        ("Tree, LL: GRU − MLP", (TREE, "val/ll_bits"), (TREE_MLP, "val/ll_bits"), FINE, "+0.011"),
        ("Tree, LL: structural − random", (TREE, "val/ll_bits"), (TREE_RANDOM, "val/ll_bits"), FINE, "+0.018"),
        gain("Tree, PC1–depth ρ", TREE, "pc1_rho", DECIMAL, "+0.025"),
        gain("Tree, node, paper probe", TREE, "paper_probe/node", PERCENT, "+9.7%"),
        gain("Tree, node, default probe", TREE, "probe/node", PERCENT),
        gain("Tree, node, default probe with noise", TREE, "probe/node", PERCENT, suffix="_noisy"),
        gain("Tree, random, balanced, paper probe", TREE_RANDOM, "paper_probe/node", PERCENT, "+67.6%", "/balanced"),
        gain("Tree, random, balanced, default probe", TREE_RANDOM, "probe/node", PERCENT, suffix="/balanced"),
        against(
            "Tree, previous action, paper probe: trained − transition",
            *(TREE, "paper_probe/previous_action/trained", "probe/previous_action/transition", PERCENT, "+6.9%"),
        ),
        against("Tree, LL: PC1 lesion − its matched control", TREE, lesion("pc1"), lesion("matched_pc1"), DECIMAL),
        ("Radial, LL: GRU − MLP", (RADIAL, "val/ll_bits"), (RADIAL_MLP, "val/ll_bits"), DECIMAL, "+0.165"),
        against("Radial, LL: GRU − look-up table", RADIAL, "val/ll_bits", "reference/lookup/ll_bits", DECIMAL),
        gain("Radial, visit bits, paper probe", RADIAL, "paper_probe/visit_bits", PERCENT, "+11.1%"),
        gain("Radial, visit bits, default probe", RADIAL, "probe/visit_bits", PERCENT),
        against(
            "Radial, visit bits: trained − clock", RADIAL, "probe/visit_bits/trained", "probe/visit_bits/clock", PERCENT
        ),
        gain("Radial, random, node, paper probe", RADIAL_RANDOM, "paper_probe/node", PERCENT, "+19.5%"),
        gain("Radial, random, node, default probe", RADIAL_RANDOM, "probe/node", PERCENT),
    ]


def comparisons(results: Results) -> Table:
    """The paper's contrasts, each paired by seed, with an interval, an effect size and a test."""
    rows = []
    for label, first, second, style, paper in _contrasts():
        found = results.sample(first, second)
        cells = [cell_of(found, style, paper, np.subtract), Cell(), Cell(), Cell(), Cell()]
        if isinstance(found, Sample):
            test = compare_paired(*found.values)
            cells[4] = Cell(test.note)
            if test.interval and test.hedges_g is not None and test.p is not None:
                cells[1] = Cell(" to ".join(number(end, style) for end in test.interval))
                cells[2:4] = Cell(number(test.hedges_g, TENTHS), mean=test.hedges_g), Cell(f"{test.p:.3g}", mean=test.p)
        rows.append((label, cells))
    columns = ("Comparison", "Difference", "95% interval", "Hedges' g", "p", "Note")
    notes = (
        "Runs are paired by seed, and the interval is Student's. g is the mean difference over its SD, corrected for "
        "the bias of few seeds, and p is from all sign flips, two-sided. "
        "Seeds share one split, so none of this includes the spread between splits, which is often larger.",
    )
    return Table("comparisons", "Comparisons across seeds", columns, rows, notes)


def similarity(results: Results) -> Table:
    """The Mantel correlation of the states with each model of the tree, by seed and pooled."""
    rows = []
    for stage in STAGES:
        for key, (label, paper) in MODELS.items():
            found = results.sample((TREE, f"rsa/{key}/{stage}"))
            paper = paper if stage == "trained" else ""
            cells = [cell_of(found, DECIMAL), Cell(), Cell(paper=paper), Cell()]
            if isinstance(found, Sample):
                cells[1] = Cell(", ".join(number(value, DECIMAL) for value in found.values[0][:10]))
                if test := pooled_rsa(tuple(found.runs), stage).get(key):
                    cells[2:] = described(found, number(test.rho, DECIMAL), paper, test.rho), Cell(f"{test.p:.2g}")
            rows.append((f"{label}, {stage}", cells))
    columns = ("Model RDM", "Mantel ρ", "By seed (the first ten)", "Pooled ρ", "Pooled p")
    return Table("rsa", "Representational similarity in the tree", columns, rows)


def previous_action(results: Results) -> Table:
    """How well each reader decodes the previous action in the tree."""
    paper = {"transition": ("71.3%", "≈42%"), "untrained": ("70.9%", ""), "trained": ("78.2%", "66.6%")}
    rows = []
    for rung in ("input", "clock", "transition", "untrained", "trained"):
        counted = rung == "transition"
        for protocol, name in zip(("paper_probe", "probe"), PROBE_COLUMNS, strict=True):
            if not (counted and protocol == "paper_probe"):
                cited = paper.get(rung, ("", "")) if counted or protocol == "paper_probe" else ("", "")
                parts = zip(("", "/left", "/right", "/reverse"), (*cited, "", ""), strict=True)
                cells = [
                    measured(results, TREE, f"{protocol}/previous_action/{rung}{at}", PERCENT, p) for at, p in parts
                ]
                rows.append(("Table of the last two observations" if counted else f"{name}, {rung}", cells))
    columns = ("Reader", "All actions", "Left", "Right", "Reverse")
    return Table("previous_action", "Decoding the previous action in the tree", columns, rows, (PROBE_NOTE,))


def penalties(results: Results) -> Table:
    """The node probe with depth regressed out, at each strength of its penalty."""
    stem = "node_depth_regressed/{}/{}".format
    groups = [group for group in results.of(TREE) if any("/c_" in name for name in first_of(group).metrics)]
    names = {name.rpartition("/")[2] for name in first_of(groups[0]).metrics if "/c_" in name} if groups else {"c_1"}
    rows = [
        (
            name[2:],
            [cell for stage in STAGES for cell in both_probes(results, TREE, stem(stage, name))],
        )
        for name in sorted(names, key=lambda name: float(name[2:]))
    ]
    columns = ("C", "Untrained, unscaled", "Untrained, whitened", "Trained, unscaled", "Trained, whitened")
    notes = ("Every probe here is fitted on the paper probe's sample of steps.",)
    return Table("depth_regressed", "The depth-regressed node probe across penalties", columns, rows, notes)


def rollouts(results: Results) -> Table:
    """What the trained GRU does when it chooses its own moves, under each lesion."""
    shown = [
        ("Tree: nodes visited", TREE, "nodes_visited", TENTHS),
        ("Tree: finds water", TREE, "success", PERCENT),
        ("Tree: stays in place", TREE, "stay_rate", PERCENT),
        ("Radial: visits all tips", RADIAL, "success", PERCENT),
        ("Radial: revisits", RADIAL, "revisit_rate", PERCENT),
        ("Radial: stays in place", RADIAL, "stay_rate", PERCENT),
    ]
    rows = [
        (label, [measured(results, setup, f"rollout/{key}/trained/{name}", style) for _, setup, name, style in shown])
        for key, label in {"none": "No lesion", **{key: LESIONS[key] for key in _ROLLED_OUT}}.items()
    ]
    return Table(
        "rollouts", "Closed-loop rollouts of the trained GRU", ("Lesion", *(entry[0] for entry in shown)), rows
    )


def across_setups(results: Results) -> Table:
    """Transition diversity, explained variance and the reference models, for each maze and encoding."""
    rows = [
        (
            label,
            [
                measured(results, setup, metric, style, p)
                for setup, p in zip(_SETUPS.values(), (*paper, "", ""), strict=True)
            ],
        )
        for label, metric, style, paper in (
            ("Transition triples", "encoding/triples", WHOLE, ("18", "74")),
            ("Possible triples", "encoding/possible_triples", WHOLE, ("75", "75")),
            ("Nodes identified by one transition", "encoding/identified_by_one_transition", WHOLE, ("1", "64")),
            ("Nodes identified by all their transitions", "encoding/identified_by_all_transitions", WHOLE, ("", "")),
            ("Variance on PC1, untrained", "pca/untrained/pc1_variance", PERCENT, ("", "32.5% ± 2.0%")),
            ("Variance on PC1, trained", "pca/trained/pc1_variance", PERCENT, ("46.8%", "22.3% ± 0.7%")),
            ("Mean policy entropy, bits", "reference/full_state/entropy_bits", DECIMAL, ("0.79", "")),
            ("LL, memoryless", "reference/memoryless/ll_bits", DECIMAL, ("−1.283", "")),
            ("LL, second-order filter", "filter/second_order/ll_bits", DECIMAL, ("", "")),
            ("LL, look-up table", "reference/lookup/ll_bits", DECIMAL, ("", "")),
            ("LL, untrained GRU with a fitted read-out", "reference/untrained_readout/ll_bits", DECIMAL, ("", "")),
            ("LL, trained GRU", "val/ll_bits", DECIMAL, ("−1.270", "−1.288 ± 0.001")),
        )
    ]
    return Table("encodings", "Transition diversity, variance and reference models", ("Quantity", *_SETUPS), rows)


def _over_splits(results: Results, metric: str) -> Sample | Missing:
    """One run for each split, all with one seed and the same remaining settings."""
    chosen = results.sample((TREE, metric))
    if isinstance(chosen, Sample):
        first = chosen.runs[0]
        alike = [group[first.seed] for group in results.of(TREE) if first.seed in group]
        runs = [
            run for run in alike if run.key("env.split_seed") == first.key("env.split_seed") and metric in run.metrics
        ]
        if len(runs) > 1:
            return replace(chosen, runs=[first] * len(runs), values=np.array([[run.metrics[metric] for run in runs]]))
    return Missing("python -m inherited_learned sweeps=splits")


def spread(results: Results) -> Table:
    """The spread of results over seeds, beside their spread over splits of the data."""
    rows = []
    for label, metric, style in (
        ("Memoryless, LL", "reference/memoryless/ll_bits", DECIMAL),
        ("Full-state policy, LL", "reference/full_state/ll_bits", DECIMAL),
        ("Observation-only filter, node accuracy", "filter/observations/accuracy", PERCENT),
        ("Action-informed filter, node accuracy", "filter/actions/accuracy", PERCENT),
        ("Second-order filter, node accuracy", "filter/second_order/accuracy", PERCENT),
        ("Second-order filter, LL", "filter/second_order/ll_bits", DECIMAL),
        ("GRU, LL", "val/ll_bits", FINE),
        ("GRU, PC1–depth ρ", "pc1_rho/trained", DECIMAL),
    ):
        found = results.sample(*((TREE, f"splits/{metric}/{part}") for part in ("mean", "sd")), (TREE, "splits/count"))
        cell = cell_of(
            _over_splits(results, metric) if label.startswith("GRU") else found, style, combine=lambda *v: v[0]
        )
        if isinstance(found, Sample):
            mean, sd, count = found.values[:, 0].tolist()
            cell = replace(cell, text=f"{number(mean, style)} ± {number(sd, style)}", mean=mean, sd=sd, n=int(count))
        rows.append((label, [measured(results, TREE, metric, style), cell]))
    columns = ("Quantity", "Over seeds, one split (n seeds)", "Over splits, one seed (n splits)")
    return Table("spread", "Two kinds of spread in the tree", columns, rows)


def all_groups(results: Results) -> Table:
    """One row for every group of runs, whether or not a paper's table uses it."""
    rows, shown = [], ("val/ll_bits", *(f"{name}/{stage}" for name in ("pc1_rho", "probe/node") for stage in STAGES))
    for group in sorted(results.groups, key=lambda group: first_of(group).name):
        first, cells = first_of(group), [of_group(group, metric, DECIMAL) for metric in shown]
        label = "{env}, {encoding}, {architecture}".format_map(first.params)
        if any(cell.text for cell in cells) and not first.fold:
            if first.source == "custom":
                label += f", data {first.digest[:6]}"
            elif first.params["env"] == "choices":
                label += f", {first.params['env.data']}"
            if "env.fold" in first.params:
                part = f"1 of {first.params['env.folds']} folds"
                cells = [replace(cell, marks=[*cell.marks, part]) if cell.text else cell for cell in cells]
            rows.append((label, cells))
    return Table(
        "all_groups",
        "Every group of runs, whether or not a table above uses it",
        ("Runs", *shown),
        rows,
        ("Of a cross-validation, only the first fold is listed.",),
    )


radial_lesions = partial(
    lesion_table, setup=RADIAL, name="radial_lesions", title="Lesions in the radial maze", paper={}
)
EXTRA_TABLES: tuple[Callable[[Results], Table], ...] = (
    *(comparisons, similarity, previous_action, penalties, radial_lesions),
    *(rollouts, across_setups, spread, all_groups),
)
