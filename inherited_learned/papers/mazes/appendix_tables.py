"""Tables 11 and 12, and what Appendices C, E and F say in their text. Quoted strings of digits are the paper's."""

import re
from functools import partial

import numpy as np

from inherited_learned.analysis.findings import STAGES, metric_word
from inherited_learned.papers.mazes.tables import LESIONS
from inherited_learned.reports.cells import (
    DECIMAL,
    FINE,
    PERCENT,
    PROBE_COLUMNS,
    PROBE_NOTE,
    TENTHS,
    TMAZE,
    TREE,
    WHOLE,
    Cell,
    Table,
    both_probes,
    derived,
    measured,
)
from inherited_learned.reports.results import Results, Sample, Setup

WIDTHS = {  # LL, probe accuracy and PC1–depth ρ
    4: ("−1.302 ± 0.005", "15.7% ± 3.1%", "0.874 ± 0.037"),
    8: ("−1.288 ± 0.007", "20.8% ± 1.3%", "0.843 ± 0.054"),
    16: ("−1.274 ± 0.002", "23.8% ± 0.5%", "0.772 ± 0.028"),
    32: ("−1.271 ± 0.001", "25.3% ± 0.3%", "0.842 ± 0.044"),
    64: ("−1.270 ± 0.000", "26.7% ± 0.7%", "0.859 ± 0.047"),
    128: ("−1.270 ± 0.000", "29.0% ± 0.4%", "0.890 ± 0.039"),
    256: ("−1.269 ± 0.000", "34.2% ± 0.5%", "0.909 ± 0.010"),
}
_ARCHITECTURES = {
    "gru": ("GRU", ("−1.270 ± 0.000", "26.7% ± 0.7%", "0.86 ± 0.05"), "30K"),
    "lstm": ("LSTM", ("−1.270 ± 0.000", "27.9% ± 0.4%", "0.86 ± 0.02"), "38K"),
    "gtrxl": ("GTrXL", ("−1.270 ± 0.000", "26.8% ± 0.3%", "0.46 ± 0.12"), "172K"),
    "mingru": ("minGRU", ("−1.286 ± 0.002", "21.7% ± 1.2%", "0.94 ± 0.02"), "13K"),
}
SUMMARY_COLUMNS = ("LL", *PROBE_COLUMNS, "Default probe, untrained", "PC1–depth ρ", "PC1–depth ρ, untrained")
DYNAMICS = TREE.made_by("dynamics")


def at_width(width: int) -> Setup:
    """The tree's set-up with this hidden size."""
    return TREE.made_by("hidden_size", {"architecture.hidden_size": width})


def core_of(name: str) -> Setup:
    """The tree's set-up with this architecture, at 64 units."""
    return TREE.made_by("architectures", {"architecture.hidden_size": 64}, architecture=name)


def held_out_mouse(mouse: str) -> Setup:
    """The tree's set-up that validates on this mouse."""
    return TREE.made_by("holdout", {"env.holdout": mouse})


def not_thirsty(architecture: str) -> Setup:
    """The tree's set-up on the mice that had free access to water."""
    return TREE.made_by("unrestricted", {"env.cohort": "unrestricted"}, architecture=architecture)


def summary(results: Results, setup: Setup, paper: tuple[str, str, str] = ("", "", "")) -> list[Cell]:
    """The cells under `SUMMARY_COLUMNS`."""
    return [
        measured(results, setup, "val/ll_bits", DECIMAL, paper[0]),
        *both_probes(results, setup, "node/trained", paper[1]),
        measured(results, setup, "probe/node/untrained", PERCENT),
        measured(results, setup, "pc1_rho/trained", DECIMAL, paper[2]),
        measured(results, setup, "pc1_rho/untrained", DECIMAL),
    ]


def table_11(results: Results) -> Table:
    """The main results at each hidden size."""
    rows = [(str(width), summary(results, at_width(width), paper)) for width, paper in WIDTHS.items()]
    notes = ("At d = 128 the paper's probe gives 29.0% here and 25.5% in its Table 5; it does not say why.", PROBE_NOTE)
    return Table("table_11", "Table 11: Hidden size", ("d", *SUMMARY_COLUMNS), rows, notes)


def table_12(results: Results) -> Table:
    """The main results for each architecture, at 64 units."""
    rows = [
        (
            label,
            [
                *summary(results, core_of(name), paper),
                measured(results, core_of(name), "model/parameters", ",.0f", size),
            ],
        )
        for name, (label, paper, size) in _ARCHITECTURES.items()
    ]
    columns = ("Architecture", *SUMMARY_COLUMNS, "Parameters")
    return Table("table_12", "Table 12: Architectures at d = 64", columns, rows, (PROBE_NOTE,))


def architecture_lesions(results: Results) -> Table:
    """Lesions and rollouts for each architecture, at 64 units."""
    shown = {
        "ΔLL, PC1": ("lesion/pc1/trained/delta_ll_bits", DECIMAL),
        "ΔLL, its matched control": ("lesion/matched_pc1/trained/delta_ll_bits", DECIMAL),
        "ΔLL, PCs 2–4": ("lesion/pcs2_4/trained/delta_ll_bits", DECIMAL),
        "Nodes visited, intact": ("rollout/none/trained/nodes_visited", TENTHS),
        "Nodes visited, PC1 lesion": ("rollout/pc1/trained/nodes_visited", TENTHS),
    }
    rows = [
        (label, [measured(results, core_of(name), *column) for column in shown.values()])
        for name, (label, *_) in _ARCHITECTURES.items()
    ]
    notes = (
        "The rows are not the same intervention. The LSTM's cell is left intact, and no later step of the GTrXL reads "
        "its lesioned states, so there the lesion reaches only the head.",
    )
    return Table("architecture_lesions", "Lesions and rollouts at d = 64", ("Architecture", *shown), rows, notes)


def checkpoints_in(results: Results) -> list[int]:
    """The epochs at which the study of training dynamics analysed a checkpoint."""
    found = results.sample((DYNAMICS, "epoch_0/val/ll_bits"))
    names = found.runs[0].metrics if isinstance(found, Sample) else ["epoch_0/"]
    return sorted({int(match[1]) for name in names if (match := re.match(r"epoch_(\d+)/", name))})


def dynamics(results: Results) -> Table:
    """Appendix C: the main results at each checkpoint."""
    paper, rows = {0: "15.8% ± 0.5%", 200: "25.5% ± 0.8%"}, []
    for epoch in checkpoints_in(results):
        shown = {
            "LL": ("val/ll_bits", DECIMAL, ""),
            PROBE_COLUMNS[0]: ("paper_probe/node/trained", PERCENT, paper.get(epoch, "")),
            PROBE_COLUMNS[1]: ("probe/node/trained", PERCENT, ""),
            "PC1–depth ρ": ("pc1_rho/trained", DECIMAL, ""),
            "Distance ratio": ("distance_ratio/trained", DECIMAL, ""),
        }
        cells = [measured(results, DYNAMICS, f"epoch_{epoch}/{name}", *rest) for name, *rest in shown.values()]
        rows.append((str(epoch), cells))
    notes = ("The ratio is the mean distance between nodes of one class over that between nodes of two.", PROBE_NOTE)
    return Table("dynamics", "Appendix C: Training dynamics", ("Epoch", *shown), rows, notes)


def t_maze(results: Results) -> Table:
    """Appendix E: the GRU, the MLP and the IRL policy in the T-maze."""
    gru, mlp = (partial(measured, results, TMAZE.made_by("tmaze", architecture=name)) for name in ("gru", "mlp"))
    rows = [
        (label, [Cell(), gru(f"val/{name}", style, paper), mlp(f"val/{name}", style), gru(f"irl/{name}", style)])
        for label, name, style, paper in (
            ("Junction accuracy", "junction_accuracy", PERCENT, "100%"),
            ("LL", "ll_bits", DECIMAL, ""),
        )
    ]
    for label, name, style, paper in (
        ("PC1–position ρ", "pc1_rho/{}", DECIMAL, "no gradient"),
        ("PC1–cue ρ", "pc1_cue_rho/{}", DECIMAL, "PC1 is the cue"),
        ("PC2–cue ρ", "pc2_cue_rho/{}", DECIMAL, ""),
        ("PC3–cue ρ", "pc3_cue_rho/{}", DECIMAL, ""),
        ("Cue at the junction, paper probe", "paper_probe/cue/{}/junction", PERCENT, ""),
        ("Cue at the junction, default probe", "probe/cue/{}/junction", PERCENT, ""),
        ("The same with read-out noise", "probe/cue/{}_noisy/junction", PERCENT, ""),
    ):
        before, after = (name.format(stage) for stage in STAGES)
        rows.append((label, [gru(before, style), gru(after, style, paper), mlp(after, style), Cell()]))
    for name in ("pc1", "pc2", "pc3", "pc4", "random", "matched_pc1"):
        cell = gru(f"lesion/{name}/trained/junction_accuracy", PERCENT)
        rows.append((f"Junction accuracy, lesion: {LESIONS[name]}", [Cell(), cell, Cell(), Cell()]))
    notes = ("Each cue counts alike, so chance at the junction is 50%. A perfect split of two cues gives ρ = 0.87.",)
    return Table(
        "tmaze", "Appendix E: The T-maze", ("Quantity", "Untrained GRU", "GRU", "MLP", "IRL policy"), rows, notes
    )


def transfer(results: Results) -> Table:
    """One block for B1, B2 and any other mouse that has been held out."""
    held = {
        str(run.params["env.holdout"])
        for run in results.all
        if run.params["env"] == "tree" and "env.holdout" in run.changes
    }
    rows, seen = [], TREE.made_by("holdout")
    for mouse in sorted({"B1", "B2", *held}):
        unseen, group = held_out_mouse(mouse), f"group_{metric_word(mouse)}"
        for label, whole, own, style in (
            ("LL", "val/ll_bits", f"{group}/ll_bits", FINE),
            ("accuracy", "val/accuracy", f"{group}/accuracy", PERCENT),
            ("paper probe", "paper_probe/node/trained", f"paper_probe/node/trained/{group}", PERCENT),
            ("default probe", "probe/node/trained", f"probe/node/trained/{group}", PERCENT),
        ):
            cells = [
                measured(results, unseen, whole, style),
                derived(results, [(unseen, whole), (seen, whole)], np.subtract, style, "negligible"),
                derived(results, [(unseen, own), (seen, own)], np.subtract, style),
                measured(results, unseen, f"{group}/steps", WHOLE),
            ]
            rows.append((f"{mouse}, {label}", cells))
    columns = ("Held out", "On all its bouts", "Gap to the usual split", "Gap on the same steps", "Those steps")
    notes = (
        "Gaps are this run less the one that trained on every mouse. The first compares different bouts, so it also "
        "holds how predictable this mouse is. The second scores both on its bouts in the usual validation set.",
        PROBE_NOTE,
    )
    return Table("transfer", "Appendix F: Leaving one mouse out", columns, rows, notes)


def unrestricted(results: Results) -> Table:
    """Appendix F: the mice that had free access to water."""
    gru, mlp = not_thirsty("gru"), not_thirsty("mlp")
    rows = [
        (label, [measured(results, setup, name, style, paper)])
        for label, setup, name, style, paper in (
            ("LL, MLP", mlp, "val/ll_bits", DECIMAL, "−1.574"),
            ("LL, GRU", gru, "val/ll_bits", DECIMAL, "−1.574"),
            ("LL, full-state policy", gru, "reference/full_state/ll_bits", DECIMAL, "−1.574"),
            ("LL, look-up table of recent observations", gru, "reference/lookup/ll_bits", DECIMAL, ""),
            ("Decisions made at the root", gru, "data/share_at_start", PERCENT, "65% of the time"),
            ("Node, default probe, untrained", gru, "probe/node/untrained", PERCENT, ""),
            ("Node, default probe, trained", gru, "probe/node/trained", PERCENT, ""),
        )
    ]
    gain = derived(results, [(gru, "val/ll_bits"), (mlp, "val/ll_bits")], np.subtract, FINE, "none")
    notes = ("The bouts hold node visits, and not how long each lasted.",)
    rows.insert(2, ("LL, GRU − MLP", [gain]))
    return Table("unrestricted", "Appendix F: The water-unrestricted mice", ("Quantity", "Ours"), rows, notes)


APPENDIX_TABLES = (table_11, table_12, architecture_lesions, dynamics, t_maze, transfer, unrestricted)
