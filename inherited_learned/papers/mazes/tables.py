"""Tables 1 to 10 of "Not All Structure Is Learned". Every quoted string of digits here is the paper's own figure."""

from functools import partial

import numpy as np

from inherited_learned.analysis.findings import RUNGS
from inherited_learned.reports.cells import (
    DECIMAL,
    PERCENT,
    PROBE_COLUMNS,
    PROBE_NOTE,
    RADIAL,
    RADIAL_RANDOM,
    TENTHS,
    TMAZE,
    TREE,
    TREE_MLP,
    TREE_RANDOM,
    WHOLE,
    Cell,
    Table,
    both_probes,
    cell_of,
    derived,
    described,
    measured,
)
from inherited_learned.reports.keys import text_of
from inherited_learned.reports.results import Missing, Results, Setup

CLASSES = ("Root", "Depth 1", "Depths 2–4", "Depth 5", "Leaves")
_LL_NOTE = "LL is the mean log2 probability of the real validation actions, in bits a decision."
LESIONS = {
    "pc1": "PC1",
    "pc2": "PC2",
    "pc3": "PC3",
    "pc4": "PC4",
    "pcs2_4": "PCs 2–4",
    "pcs5_50": "PCs 5–50",
    "random": "One random direction",
    "matched_pc1": "Random, as much variance as PC1",
    "matched_pcs2_4": "Random, as much variance as PCs 2–4",
}


def table_1(results: Results) -> Table:
    """The tree's classes of observation."""
    paper = [("0", "0", "1"), ("1", "1", "2"), ("2", "4", "28"), ("5", "5", "32"), ("6", "6", "64")]
    rows = []
    for k, (label, cited) in enumerate(zip(CLASSES, paper, strict=True)):
        facts = zip(("nearest", "farthest", "nodes"), cited, strict=True)
        rows.append((label, [measured(results, TREE, f"encoding/class_{k}/{n}", WHOLE, p) for n, p in facts]))
    return Table(
        "table_1", "Table 1: Structural observation classes", ("Class", "From depth", "To depth", "Nodes"), rows
    )


def table_2(results: Results) -> Table:
    """Each model's log-likelihood and accuracy under structural aliasing."""
    rows = [
        (
            label,
            [
                measured(results, setup, f"{at}/ll_bits", DECIMAL, ll),
                measured(results, setup, f"{at}/accuracy", PERCENT, top),
            ],
        )
        for label, setup, at, ll, top in (
            ("Random policy", TREE, "reference/uniform", "−1.585", "33.3%"),
            ("MLP (memoryless)", TREE_MLP, "val", "−1.281 ± 0.000", "51.5% ± 0.0%"),
            ("GRU", TREE, "val", "−1.270 ± 0.000", "51.9% ± 0.2%"),
            ("Full-state policy (the paper's ceiling)", TREE, "reference/full_state", "−1.239", ""),
            ("Look-up table of recent observations", TREE, "reference/lookup", "", ""),
            ("Untrained GRU with a fitted read-out", TREE, "reference/untrained_readout", "", ""),
        )
    ]
    notes = (_LL_NOTE, "The last two rows are fitted to the mice's actions, and the networks to the per-node policy.")
    return Table(
        "table_2", "Table 2: Performance under structural aliasing", ("Model", "LL", "Top-1 accuracy"), rows, notes
    )


def table_3(results: Results) -> Table:
    """The belief filters, and how much of the gap between no memory and the full state each model closes."""

    def closed(ll: np.ndarray, mlp: np.ndarray, ceiling: np.ndarray) -> np.ndarray:
        return (ll - mlp) / (ceiling - mlp)

    ends = [(TREE_MLP, "val/ll_bits"), (TREE, "reference/full_state/ll_bits")]
    rows = []
    for label, setup, node, at, paper in (
        (
            "No memory, guessing within the class",
            TREE,
            "reference/memoryless/node_guess",
            "reference/memoryless",
            ("7.1%", "−1.283", ""),
        ),
        ("MLP (trained)", TREE_MLP, None, "val", ("", "−1.281", "0%")),
        (
            "Filter, observations only",
            TREE,
            "filter/observations/accuracy",
            "filter/observations",
            ("22.7%", "−1.278", "9%"),
        ),
        ("GRU, paper probe", TREE, "paper_probe/node/trained", "val", ("25.3%", "−1.270", "27%")),
        ("GRU, default probe", TREE, "probe/node/trained", "val", ("", "", "")),
        ("Filter, action-informed", TREE, "filter/actions/accuracy", "filter/actions", ("94.4%", "−1.241", "95%")),
        ("Full-state policy", TREE, None, "reference/full_state", ("100%", "−1.239", "100%")),
        (
            "Second-order filter, observations only",
            TREE,
            "filter/second_order/accuracy",
            "filter/second_order",
            ("", "", ""),
        ),
        ("Look-up table of recent observations", TREE, "probe/node/lookup", "reference/lookup", ("", "", "")),
    ):
        cells = [
            measured(results, setup, node, PERCENT, paper[0]),
            measured(results, setup, f"{at}/ll_bits", DECIMAL, paper[1]),
            derived(results, [(setup, f"{at}/ll_bits"), *ends], closed, ".0%", paper[2]),
        ]
        rows.append((label, cells))
    notes = (
        "The gap runs from the MLP to the full-state policy. These are reference models and not bounds: a mouse's "
        "choice depends on more than its node, so models with a step of history pass 100%.",
        PROBE_NOTE,
    )
    return Table(
        "table_3",
        "Table 3: Node decoding and policy quality",
        ("Model", "Node accuracy", "LL", "Gap closed"),
        rows,
        notes,
    )


def table_4(results: Results) -> Table:
    """The node probe's accuracy in each class of observation."""
    paper = [("100.0%", "1.0"), ("60.8%", "1.2"), ("27.4%", "7.6"), ("15.4%", "5.0"), ("15.4%", "9.6"), ("25.3%", "32")]
    rows = []
    for k, (label, (accuracy, ratio)) in enumerate(zip((*CLASSES, "Overall"), paper, strict=True)):
        part, size = (f"/class_{k}", f"encoding/class_{k}/nodes") if k < len(CLASSES) else ("", "encoding/nodes")
        cells = [
            derived(results, [(TREE, size)], np.reciprocal, PERCENT),
            measured(results, TREE, f"paper_probe/node/trained{part}", PERCENT, accuracy),
            derived(results, [(TREE, f"paper_probe/node/trained{part}"), (TREE, size)], np.multiply, TENTHS, ratio),
            *(measured(results, TREE, f"probe/node/{rung}{part}", PERCENT) for rung in RUNGS),
        ]
        rows.append((label, cells))
    columns = (
        "Class",
        "1 / nodes",
        "Paper probe, trained",
        "× chance",
        "Default: input",
        "clock",
        "untrained",
        "trained",
    )
    notes = ("Nodes are not visited equally often, so the input column, not 1 / nodes, is what to beat.", PROBE_NOTE)
    return Table("table_4", "Table 4: Node probe accuracy by observation class", columns, rows, notes)


def table_5(results: Results) -> Table:
    """The probes and the first component's correlations, for the baselines and the network."""
    tree, probes, blank = partial(measured, results, TREE), partial(both_probes, results, TREE), [Cell(), Cell()]

    def geometry(stage: str, depth: str, time: str) -> list[Cell]:
        return [tree(f"pc1_rho/{stage}", DECIMAL, depth), tree(f"pc1_time_rho/{stage}", DECIMAL, time)]

    rows = [
        ("Raw observation", probes("node/input", "15.0%") + blank),
        ("Clock (the step number)", probes("node/clock") + blank),
        ("Look-up table of recent observations", [Cell(), tree("probe/node/lookup", PERCENT), *blank]),
        ("Untrained GRU", probes("node/untrained", "15.8%") + geometry("untrained", "0.865", "0.163")),
        ("Trained GRU", probes("node/trained", "25.5%") + geometry("trained", "0.890", "0.104")),
        ("Untrained GRU, read-out noise", probes("node/untrained_noisy") + blank),
        ("Trained GRU, read-out noise", probes("node/trained_noisy") + blank),
        ("Trained GRU, shuffled labels", probes("node_shuffled/trained", "4.5%") + blank),
        ("Untrained GRU, depth-regressed", probes("node_depth_regressed/untrained") + blank),
        ("Trained GRU, depth-regressed", probes("node_depth_regressed/trained", "25.6%") + blank),
        ("Untrained GRU, nonlinear probe", probes("node_nonlinear/untrained") + blank),
        ("Trained GRU, nonlinear probe", probes("node_nonlinear/trained", "26.3% ± 0.8%") + blank),
        ("Always the commonest node", [Cell(), tree("probe/node/chance", PERCENT), *blank]),
        (
            "Chance (1 / nodes)",
            [derived(results, [(TREE, "encoding/nodes")], np.reciprocal, PERCENT, "0.8%"), Cell(), *blank],
        ),
    ]
    shuffle = "The paper probe shuffles single steps. The default shuffles whole bouts, which keeps the step's parity."
    columns = ("Baseline", *PROBE_COLUMNS, "PC1–depth ρ", "PC1–time ρ")
    return Table("table_5", "Table 5: Probe baselines", columns, rows, (PROBE_NOTE, shuffle))


def _swap_rows(
    setups: tuple[Setup, Setup], paper: list[tuple[str, ...]]
) -> list[tuple[str, Setup, str, tuple[str, ...]]]:
    """Each encoding's four rungs, with the paper's values for the last two."""
    cited = iter(paper)
    return [
        (f"{setup.encoding.capitalize()}, {rung}", setup, rung, next(cited) if "trained" in rung else ("", "", "", ""))
        for setup in setups
        for rung in RUNGS
    ]


def table_6(results: Results) -> Table:
    """The structural against the random encoding, in the tree."""
    paper: list[tuple[str, ...]] = [
        ("0.865", "15.8%", "", ""),
        ("0.890", "25.5%", "", "−1.270"),
        ("0.070 ± 0.067", "", "13.3% ± 0.1%", ""),
        ("0.026 ± 0.015", "", "80.9% ± 0.5%", "−1.288 ± 0.001"),
    ]
    rows = []
    for label, setup, rung, cited in _swap_rows((TREE, TREE_RANDOM), paper):
        cells = [
            measured(results, setup, f"pc1_rho/{rung}" if "trained" in rung else None, DECIMAL, cited[0]),
            *both_probes(results, setup, f"node/{rung}", cited[1]),
            *both_probes(results, setup, f"node/{rung}/balanced", cited[2]),
            measured(results, setup, "val/ll_bits" if rung == "trained" else None, DECIMAL, cited[3]),
        ]
        rows.append((label, cells))
    columns = ("Encoding, rung", "PC1–depth ρ", *PROBE_COLUMNS, *(f"{name}, balanced" for name in PROBE_COLUMNS), "LL")
    notes = ("The paper gives plain accuracy for one encoding and balanced accuracy for the other.", PROBE_NOTE)
    return Table("table_6", "Table 6: Encoding swap in the tree", columns, rows, notes)


def lesion_table(results: Results, setup: Setup, name: str, title: str, paper: dict[str, tuple[str, str]]) -> Table:
    """The log-likelihood under each lesion. `paper` holds the paper's value and change, by lesion."""
    value = partial(measured, results, setup)
    rows = [("No lesion", [value("val/ll_bits", DECIMAL, paper.get("none", ("", ""))[0]), *[Cell()] * 5])]
    for key, label in LESIONS.items():
        ll, delta = paper.get(key, ("", ""))
        cells = [
            value(f"lesion/{key}/trained/ll_bits", DECIMAL, ll),
            value(f"lesion/{key}/trained/delta_ll_bits", DECIMAL, delta),
            value(f"lesion_to_mean/{key}/trained/delta_ll_bits", DECIMAL),
            value(f"lesion/{key}/trained/rank", WHOLE),
            value(f"lesion/{key}/trained/variance_share", PERCENT),
            value(f"lesion/{key}/untrained/delta_ll_bits", DECIMAL),
        ]
        rows.append((label, cells))
    uniform = value("reference/uniform/ll_bits", DECIMAL, paper.get("uniform", ("", ""))[0])
    columns = ("Lesion", "LL", "ΔLL", "ΔLL, to the mean", "Rank", "Variance", "ΔLL, untrained")
    notes = ("Lesions project to zero, as in the paper, unless stated. Random rows are means over several draws.",)
    return Table(name, title, columns, [*rows, ("Random policy", [uniform, *[Cell()] * 5])], notes)


def table_7(results: Results) -> Table:
    """The policy's log-likelihood under lesions, in the tree."""
    paper = {
        "none": ("−1.270", ""),
        "pc1": ("−1.480", "−0.210"),
        "pc2": ("−1.317", "−0.048"),
        "pc3": ("−1.302", "−0.032"),
        "pc4": ("−1.279", "−0.009"),
        "pcs2_4": ("−1.536", "−0.266"),
        "pcs5_50": ("−1.302", "−0.032"),
        "random": ("−1.270", "−0.000"),
        "uniform": ("−1.585", ""),
    }
    return lesion_table(results, TREE, "table_7", "Table 7: Policy log-likelihood under lesions", paper)


RADIAL_PROBES = {  # the paper's values for the input, the clock, the untrained and the trained network
    "node": ("Node", ("27.6%", "", "27.2%", "27.4 ± 0.2%")),
    "visit_bits": ("Visit bits", ("52.8%", "", "61.8 ± 0.4%", "72.9 ± 1.1%")),
    "n_visited": ("N visited", ("", "", "24.5 ± 0.4%", "52.9 ± 6.5%")),
    "arm": ("Arm identity", ("12.8%", "", "12.4%", "12.9%")),
}
_CLOCK_NOTE = "The arms look alike, so a network can count visits but not tell which arms had them: compare the clock."


def table_8(results: Results) -> Table:
    """The first component and the probes in the radial maze."""
    radial, rungs = partial(measured, results, RADIAL), RUNGS
    rho = [radial("pc1_rho/untrained", DECIMAL, "≈0.82"), radial("pc1_rho/trained", DECIMAL, "0.862 ± 0.002")]
    rows = [("PC1–radius ρ", [Cell(), Cell(), *rho])]
    for key, (label, paper) in RADIAL_PROBES.items():
        pairs = [both_probes(results, RADIAL, f"{key}/{rung}", cited) for rung, cited in zip(rungs, paper, strict=True)]
        rows += [(f"{label}, {name.lower()}", [pair[i] for pair in pairs]) for i, name in enumerate(PROBE_COLUMNS)]
    columns = ("Metric", "Raw observation", "Clock", "Untrained", "Trained")
    return Table(
        "table_8",
        "Table 8: Inherited and learned structure in the radial maze",
        columns,
        rows,
        (_CLOCK_NOTE, PROBE_NOTE),
    )


def table_9(results: Results) -> Table:
    """The structural against the random encoding, in the radial maze."""
    paper: list[tuple[str, ...]] = [
        ("≈0.82", "27.2%", "61.8 ± 0.4%"),
        ("0.862 ± 0.002", "27.4 ± 0.2%", "72.9 ± 1.1%"),
        ("0.353 ± 0.030", "56.6 ± 0.5%", "64.5 ± 0.2%"),
        ("0.474 ± 0.029", "76.1 ± 0.2%", "69.9 ± 4.1%"),
    ]
    rows = []
    for label, setup, rung, cited in _swap_rows((RADIAL, RADIAL_RANDOM), paper):
        cells = [
            measured(results, setup, f"pc1_rho/{rung}" if "trained" in rung else None, DECIMAL, cited[0]),
            *both_probes(results, setup, f"node/{rung}", cited[1]),
            *both_probes(results, setup, f"visit_bits/{rung}", cited[2]),
        ]
        rows.append((label, cells))
    probes = [f"{label}, {name.lower()}" for label in ("Node", "Visit bits") for name in PROBE_COLUMNS]
    notes = ("Our random assignment of nodes to classes is not the paper's, which is not published.", PROBE_NOTE)
    return Table(
        "table_9", "Table 9: Encoding swap in the radial maze", ("Encoding, rung", "PC1–radius ρ", *probes), rows, notes
    )


def table_10(results: Results) -> Table:
    """The training settings, as the runs recorded them."""

    def setting(setup: Setup, key: str, paper: str) -> Cell:
        found = results.sample((setup, "val/ll_bits"))
        if isinstance(found, Missing):
            return cell_of(found, WHOLE, paper)
        return described(found, text_of({**found.runs[0].params, "seeds": len(found.runs)}[key]), paper)

    rows = [
        (label, [setting(setup, key, paper) for setup in (TREE, TREE_RANDOM, RADIAL, RADIAL_RANDOM, TMAZE)])
        for label, key, paper in (
            ("Learning rate", "train.lr", "0.0003"),
            ("Epochs", "train.epochs", "200"),
            ("Batch size", "train.batch_size", "64"),
            ("Gradient clipping, norm", "train.clip_norm", "1.0"),
            ("Chunk length", "train.chunk_length", "200"),
            ("State carried across chunks", "train.carry_state", "detached"),
            ("Hidden size", "architecture.hidden_size", "128"),
            ("Dropout", "architecture.dropout", "0.1"),
            ("Target", "target", "Eq. 1"),
            ("Seeds", "seeds", "5"),
        )
    ]
    rows += [
        (f"IRL: {label}", [*[Cell()] * 4, setting(TMAZE, f"irl.{key}", paper)])
        for label, key, paper in (
            ("learning rate", "lr", "0.01"),
            ("epochs", "epochs", "300"),
            ("discount", "discount", "0.99"),
            ("soft value iterations", "iterations", "200"),
            ("L2 penalty", "l2", "0.01"),
            ("reward clamp", "clamp", "10"),
        )
    ]
    notes = (
        "As in the paper, the networks use Adam with cosine annealing, and the IRL uses Adam on all episodes at once.",
        "docs/method/mazes.md says why we reset the state between chunks, and train on actions in the radial maze.",
    )
    columns = ("Setting", "Tree, structural", "Tree, random", "Radial, structural", "Radial, random", "T-maze")
    return Table("table_10", "Table 10: Training settings", columns, rows, notes)


PAPER_TABLES = (table_1, table_2, table_3, table_4, table_5, table_6, table_7, table_8, table_9, table_10)
