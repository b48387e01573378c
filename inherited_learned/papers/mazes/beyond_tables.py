"""Experiments that the paper does not make: real actions as the target, graded encodings, and users' own mazes."""

from functools import partial
from pathlib import PurePath

import numpy as np

from inherited_learned.analysis.findings import RUNGS
from inherited_learned.papers.mazes.appendix_tables import SUMMARY_COLUMNS, summary
from inherited_learned.reports.cells import (
    DECIMAL,
    PERCENT,
    PROBE_NOTE,
    TREE,
    WHOLE,
    Table,
    derived,
    measured,
    of_group,
)
from inherited_learned.reports.results import Results, first_of


def targets(results: Results) -> Table:
    """Training on the per-node policy, against training on the mice's own actions."""
    rows = []
    for target, label in (("state_policy", "Per-node policy (Eq. 1)"), ("actions", "The mice's actions")):
        setup = TREE.made_by("actions", {"target": target})
        gains = (
            derived(results, [(setup, "val/ll_bits"), (setup, f"reference/{name}/ll_bits")], np.subtract, DECIMAL)
            for name in ("memoryless", "untrained_readout", "lookup")
        )
        rows.append((label, [*summary(results, setup), *gains]))
    columns = ("Target", *SUMMARY_COLUMNS, "LL − memoryless", "LL − untrained read-out", "LL − look-up table")
    return Table("targets", "What the training target changes", columns, rows, (PROBE_NOTE,))


def graded(results: Results) -> Table:
    """Encodings that vary the correlation with depth apart from the diversity of transitions."""
    rows = []
    for correlation in (0.0, 0.8):
        for triples in (40, 65):
            given = {"encoding.correlation": correlation, "encoding.triples": triples, "architecture.hidden_size": 64}
            setup = TREE.made_by("graded", given, encoding="graded")
            value = partial(measured, results, setup)
            cells = [
                value("encoding/depth_correlation_ratio", ".2f"),
                value("filter/second_order/accuracy", PERCENT),
                value("probe/node/input", PERCENT),
                *summary(results, setup),
            ]
            rows.append((f"correlation {correlation}, {triples} triples", cells))
    columns = ("Encoding", "Correlation ratio", "Second-order filter", "Default probe, input", *SUMMARY_COLUMNS)
    notes = (
        "The paper's swap changes both properties at once; here each changes alone, in a GRU of 64 units. All four "
        "have the same five vectors and class sizes. Each is one draw, which encoding.seed changes.",
        PROBE_NOTE,
    )
    return Table("graded", "Correlation with depth, apart from transition diversity", columns, rows, notes)


def own_mazes(results: Results) -> Table:
    """A column for each group of runs with `env=graph`."""
    groups = sorted(
        (group for group in results.groups if first_of(group).params["env"] == "graph"),
        key=lambda group: first_of(group).name,
    )
    rows = [
        (label, [of_group(group, name, style) for group in groups])
        for label, name, style in (
            ("Nodes", "encoding/nodes", WHOLE),
            ("Different observations", "encoding/classes", WHOLE),
            ("PC1–depth ρ, untrained", "pc1_rho/untrained", DECIMAL),
            ("PC1–depth ρ, trained", "pc1_rho/trained", DECIMAL),
            *((f"Node, default probe, {rung}", f"probe/node/{rung}", PERCENT) for rung in RUNGS),
            ("Node, filter on observations", "filter/observations/accuracy", PERCENT),
            ("Node, second-order filter", "filter/second_order/accuracy", PERCENT),
            ("LL, guessing", "reference/uniform/ll_bits", DECIMAL),
            ("LL, memoryless", "reference/memoryless/ll_bits", DECIMAL),
            ("LL, true node known", "reference/full_state/ll_bits", DECIMAL),
            ("LL, look-up table", "reference/lookup/ll_bits", DECIMAL),
            ("LL, untrained with a fitted read-out", "reference/untrained_readout/ll_bits", DECIMAL),
            ("LL, trained", "val/ll_bits", DECIMAL),
            ("ΔLL, PC1 lesion", "lesion/pc1/trained/delta_ll_bits", DECIMAL),
            ("ΔLL, its matched control", "lesion/matched_pc1/trained/delta_ll_bits", DECIMAL),
            ("Rollouts that find the goal", "rollout/none/trained/success", PERCENT),
            ("The same with the PC1 lesion", "rollout/pc1/trained/success", PERCENT),
        )
        if groups
    ]
    firsts = map(first_of, groups)
    columns = [
        "{encoding}, {architecture}".format_map(run.params)
        + f", {PurePath(run.params['env.data']).name} ({run.digest[:6]})"
        for run in firsts
    ]
    notes = (
        "LL is in bits a decision. With as many observations as nodes, nothing is aliased and memory is not needed to "
        "tell the node. A cell is empty if its run needs analysis=full, or, for the rollouts, env.goal."
        if groups
        else "There are no runs with env=graph. sweeps=figure_eight makes the worked example.",
    )
    return Table("own_mazes", "Your own mazes", ("Quantity", *columns), rows, notes)


BEYOND_TABLES = (targets, graded, own_mazes)
