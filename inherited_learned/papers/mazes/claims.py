"""The claims of "Not All Structure Is Learned". Each `paper` value is its own figure, or is worked out from them."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from inherited_learned.papers.mazes.appendix_tables import (
    DYNAMICS,
    WIDTHS,
    at_width,
    core_of,
    held_out_mouse,
    not_thirsty,
)
from inherited_learned.papers.mazes.grid_tables import TILED, VELOCITY, beside_fully_trained
from inherited_learned.papers.scorecard import Claim
from inherited_learned.reports.cells import (
    FINE,
    PERCENT,
    RADIAL,
    RADIAL_MLP,
    RADIAL_RANDOM,
    TENTHS,
    TMAZE,
    TREE,
    TREE_MLP,
    TREE_RANDOM,
    WHOLE,
)
from inherited_learned.reports.results import Setup, Term

_LL, _NODE, _RHO = "val/ll_bits", "paper_probe/node/trained", "pc1_rho/trained"
_INPUT, _RHO_BEFORE = "paper_probe/node/input", "pc1_rho/untrained"
_SIMULATED = {"radial": "our agent; training on its actions", "tmaze": "our agent", "arena": "our paths"}


def _claim(
    where: str,
    text: str,
    quantity: str,
    *names: str | Term,
    of: Setup = TREE,
    combine: Callable = np.asarray,
    **rest: Any,
) -> Claim:
    terms = [(of, name) if isinstance(name, str) else name for name in names]
    probed = any("paper_probe" in name for _, name in terms)
    caveats = [
        "our reconstruction of the probe" if probed else "",
        "our random encoding" if any(setup.encoding in ("random", "tiles") for setup, _ in terms) else "",
        "our GTrXL" if any(setup.architecture == "gtrxl" for setup, _ in terms) else "",
        _SIMULATED.get(terms[0][0].env, ""),
    ]
    rest = {"style": PERCENT} | rest if probed else rest
    caveat = "; ".join(filter(None, caveats))
    return Claim(where, text, quantity, lambda results: results.sample(*terms), combine, caveat=caveat, **rest)


def _of_the_gap(value: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    return (value - start) / (end - start)


def _ratio_of_gaps(a: np.ndarray, b: np.ndarray, c: np.ndarray, d: np.ndarray) -> np.ndarray:
    return (a - b) / (c - d)


_gap = partial(_claim, combine=np.subtract)
_share = partial(_claim, combine=_of_the_gap, style=".0%")
_ratio = partial(_claim, combine=_ratio_of_gaps, style=".2f")
_lesion, _rolled = "lesion/{}/trained/{}".format, "rollout/{}/trained/{}".format
_DELTA = "delta_ll_bits"
_MLP, _PENALISED = (TREE_MLP, _LL), "paper_probe/node_depth_regressed/{}/c_{}".format
_PREVIOUS, _TRANSITION = "paper_probe/previous_action/trained", "probe/previous_action/transition"

# fmt: off
_TREE = (
    _gap("3.1", "The GRU beats the MLP", "LL, GRU − MLP", _LL, _MLP, paper=0.011, style=FINE),
    _share("3.1", "It closes part of the gap to the full-state policy", "Share closed",
           _LL, _MLP, "reference/full_state/ll_bits", paper=0.27),
    _gap("3.1", "Its probe beats the observation-only filter", "Node accuracy, probe − filter",
         _NODE, "filter/observations/accuracy", paper=0.026),
    _gap("3.1", "Unknown actions are what limits tracking", "Filters, with − without actions",
         "filter/actions/accuracy", "filter/observations/accuracy", paper=0.717, style=PERCENT),
    _gap("3.1", "The GRU infers its last action", "Probe − one transition", _PREVIOUS, _TRANSITION, paper=0.069),
    _gap("3.1", "It tells left from right", "The same, on left turns",
         f"{_PREVIOUS}/left", f"{_TRANSITION}/left", paper=0.246),
    _claim("3.2", "The geometry follows depth", "Mantel ρ", "rsa/depth/trained", paper=0.858),
    _claim("3.2", "It also follows the path", "Mantel ρ", "rsa/path_hamming/trained", paper=0.451),
    _claim("3.2", "It runs against graph distance", "Mantel ρ", "rsa/graph_distance/trained", paper=-0.246,
           above=False),
    _claim("3.2", "It ignores the subtree", "|Mantel ρ|", "rsa/subtree/trained", combine=np.abs,
           paper=0.009, bound=0.246, above=False),
    _claim("3.2", "Four components hold most of the variance", "Their share", "pca/trained/top4_variance",
           paper=0.81, bound=0.5, style=PERCENT),
    _claim("3.2", "PC1 is a depth axis", "PC1–depth ρ", _RHO, paper=0.890),
    _claim("3.2", "That axis is inherited", "ρ, untrained / trained", _RHO_BEFORE, _RHO, combine=np.divide,
           paper=0.96, bound=0.5, style=".0%"),
    _gap("3.2", "Training adds node discrimination", "Probe, trained − input", _NODE, _INPUT, paper=0.105),
    _share("3.2", "The untrained recurrence adds none", "Its share of that gain",
           "paper_probe/node/untrained", _INPUT, _NODE, paper=0.076, bound=0.5, above=False),
    _claim("3.2", "Leaves that look alike are told apart", "Probe on leaves", f"{_NODE}/class_4",
           paper=0.154, bound=1 / 64),
    _gap("3.2", "The probe is selective", "True − shuffled labels", _NODE, "paper_probe/node_shuffled/trained",
         paper=0.21),
    _ratio("3.2", "A nonlinear probe adds little", "Its gain / the linear probe's",
           "paper_probe/node_nonlinear/trained", _NODE, _NODE, _INPUT, paper=0.08, bound=0.5, above=False),
    _share("3.2", "The learned code survives removing depth", "Share of the gain kept",
           "paper_probe/node_depth_regressed/trained", _INPUT, _NODE, paper=1.04, bound=0.5),
    _claim("3.2", "Only the trained result is robust to the penalty", "Range from C = 0.01 to 10, untrained − trained",
           *(_PENALISED(stage, c) for stage in ("untrained", "trained") for c in (10, 0.01)),
           combine=lambda a, b, c, d: np.abs(a - b) - np.abs(c - d)),
    _gap("3.3", "A random encoding hands down no depth axis", "Untrained ρ, structural − random",
         _RHO_BEFORE, (TREE_RANDOM, _RHO_BEFORE), paper=0.795),
    _gap("3.3", "Training does not bring it back", "Trained ρ, structural − random", _RHO, (TREE_RANDOM, _RHO),
         paper=0.864),
    _ratio("3.3", "Seven times as much is then learned", "Gain over the input, random / structural",
           f"{_NODE}/balanced", f"{_INPUT}/balanced", (TREE, _NODE), (TREE, _INPUT), of=TREE_RANDOM, paper=7.33,
           bound=1),
    _share("3.3", "Behaviour is nearly matched", "Share of the lead over guessing that is lost",
           (TREE_RANDOM, _LL), _LL, "reference/uniform/ll_bits", paper=0.057, bound=0.5, above=False),
    _gap("3.3", "Its transitions are more diverse", "Triples, random − structural",
         (TREE_RANDOM, "encoding/triples"), "encoding/triples", paper=56, style=WHOLE),
    _gap("3.4", "PC1 is used", "ΔLL, PC1 − a random direction", _lesion("pc1", _DELTA), _lesion("random", _DELTA),
         paper=-0.21, above=False),
    _ratio("3.4", "Its load far exceeds the gain over the MLP", "Their ratio",
           _LL, _lesion("pc1", "ll_bits"), _LL, _MLP, paper=19.1, bound=1, style=TENTHS),
    _claim("3.4", "PCs 2–4 are used", "ΔLL", _lesion("pcs2_4", _DELTA), paper=-0.266, above=False),
    _gap("3.4", "Later components matter less", "ΔLL, PCs 5–50 − PC1", _lesion("pcs5_50", _DELTA), _lesion("pc1",
         _DELTA),
         paper=0.178),
    _claim("3.4", "Without PC1 it forgets that it is at a leaf", "Total variation there", _lesion("pc1", "tv_path_6"),
           paper=0.54),
    _claim("3.4", "The two lesions dissociate", "The smaller lead: PC1's at the leaf, or that of PCs 2–4 at depth 3",
           *(_lesion(name, f"tv_path_{depth}") for depth in (6, 3) for name in ("pc1", "pcs2_4")),
           combine=lambda a, b, c, d: np.minimum(a - b, d - c)),
    _gap("3.4", "Without PC1 it finds the water less often", "Success, intact − lesioned",
         _rolled("none", "success"), _rolled("pc1", "success"), style=PERCENT),
    _gap("3.4", "Without PCs 2–4 it explores more widely", "Nodes visited, lesioned − intact",
         _rolled("pcs2_4", "nodes_visited"), _rolled("none", "nodes_visited"), style=TENTHS),
)
_RADIAL = (
    _gap("3.5", "In the radial maze memory matters more", "LL, GRU − MLP", _LL, (RADIAL_MLP, _LL), of=RADIAL,
         paper=0.165, bound=0.011),
    _claim("3.5", "The radial axis is inherited", "ρ, untrained / trained", _RHO_BEFORE, _RHO, of=RADIAL,
           combine=np.divide, paper=0.95, bound=0.5, style=".0%"),
    *(
        _gap("3.5", text, "Probe, trained − untrained", *(f"paper_probe/{label}/{stage}" for stage in ("trained",
             "untrained")),
             of=RADIAL, paper=paper, bound=bound, above=not bound)
        for text, label, paper, bound in (
            ("Nodes are not learned", "node", 0.002, 0.097),
            ("Which arms were visited is learned", "visit_bits", 0.111, 0),
            ("How many were is learned", "n_visited", 0.284, 0),
        )
    ),
    _gap("3.5", "A random encoding removes the axis", "Untrained ρ, structural − random",
         _RHO_BEFORE, (RADIAL_RANDOM, _RHO_BEFORE), of=RADIAL, paper=0.467),
    _gap("3.5", "It lets nodes be decoded", "Trained probe, random − structural", (RADIAL_RANDOM, _NODE), _NODE,
         of=RADIAL, paper=0.487),
    _claim("3.5", "The lesion of PC1 causes revisits, more than that of PCs 2–4",
           "Revisits, PC1 − the larger of the others", *(_rolled(name, "revisit_rate") for name in ("pc1", "pcs2_4",
           "none")), of=RADIAL,
           combine=lambda a, b, c: a - np.maximum(b, c), style=PERCENT),
)
_FULL_TRAINING = "our paths; the full training, which needs sweeps=grid_training"
_ARENA = (
    Claim("4.2", "On velocity, an untrained network has fewer grid-like units than a trained one",
          "Their share, untrained − trained", partial(beside_fully_trained, setup=VELOCITY), np.subtract,
          paper=-0.23, above=False, style=PERCENT, caveat=_FULL_TRAINING),
    Claim("4.2", "Training makes them", "Their share", partial(beside_fully_trained, setup=VELOCITY),
          lambda _, trained: trained, paper=0.23, style=PERCENT, caveat=_FULL_TRAINING),
    Claim("4.2", "On tiles, an untrained network has more than that", "Their share, on tiles − trained",
          partial(beside_fully_trained, setup=TILED), np.subtract, paper=0.289 - 0.23, style=PERCENT,
          caveat=f"our random encoding; {_FULL_TRAINING}"),
)
_APPENDICES = (
    _share("B", "Likelihood saturates by 32 units", "Share of the rise from 4 to 256",
           *((at_width(d), _LL) for d in (32, 4, 256)), paper=0.94, bound=0.5),
    _gap("B", "The probe goes on rising", "Probe, 256 − 32 units", *((at_width(d), _NODE) for d in (256, 32)),
         paper=0.089),
    _claim("B", "The depth axis is there at every width", "The least ρ", *((at_width(d), _RHO) for d in WIDTHS),
           combine=lambda *each: np.min(each, axis=0), paper=0.772),
    _claim("C", "It is there from the first steps", "ρ in steps 0–1 / overall", f"{_RHO}/from_step_0", _RHO,
           combine=np.divide, bound=0.5, style=".0%"),
    _share("C", "Nearly half of the probe's rise comes by epoch 10", "That share",
           *(f"epoch_{k}/{_NODE}" for k in (10, 0, 200)), of=DYNAMICS, paper=0.5),
    _claim("C", "ρ peaks early, dips and recovers", "The lesser of epochs 5 and 200 − the least between",
           *(f"epoch_{k}/{_RHO}" for k in (5, 200, 10, 20, 50, 100)), of=DYNAMICS,
           combine=lambda early, last, *between: np.minimum(early, last) - np.min(between, axis=0)),
    _claim("C", "Classes compress, then expand", "Distance ratio, the lesser of epochs 0 and 200 − epoch 10",
           *(f"epoch_{k}/distance_ratio/trained" for k in (0, 200, 10)), of=DYNAMICS,
           combine=lambda first, last, early: np.minimum(first, last) - early),
    _claim("D", "The LSTM and the GTrXL behave as the GRU does", "The larger |ΔLL|",
           *((core_of(name), _LL) for name in ("gru", "lstm", "gtrxl")),
           combine=lambda gru, *others: np.abs(gru - np.array(others)).max(axis=0), paper=0, bound=0.016, above=False,
           style=FINE),
    _gap("D", "Attention spreads depth over components", "ρ, GRU − GTrXL",
         *((core_of(name), _RHO) for name in ("gru", "gtrxl")), paper=0.4),
    _gap("D", "The minGRU fits worse", "LL, GRU − minGRU", *((core_of(name), _LL) for name in ("gru", "mingru")),
         paper=0.016),
    _gap("D", "It concentrates depth more", "ρ, minGRU − GRU", *((core_of(name), _RHO) for name in ("mingru", "gru")),
         paper=0.08),
    _claim("E", "The GRU solves the T-maze", "Junction accuracy", "val/junction_accuracy", of=TMAZE,
           paper=1, bound=0.5, style=PERCENT),
    _gap("E", "There PC1 is the cue, and no gradient", "ρ, cue − position", "pc1_cue_rho/trained", _RHO, of=TMAZE),
    *(
        _claim("F", f"Leaving mouse {mouse} out costs nothing", "LL on its steps, seen − left out",
               (TREE.made_by("holdout"), f"group_{mouse}/ll_bits"), (held_out_mouse(mouse), f"group_{mouse}/ll_bits"),
               combine=np.subtract, bound=0.011, above=False, style=FINE)
        for mouse in ("B1", "B2")
    ),
    _gap("F", "With mice that are not thirsty, memory does not help", "LL, GRU − MLP", _LL, (not_thirsty("mlp"), _LL),
         of=not_thirsty("gru"), paper=0, bound=0.011, above=False, style=FINE),
    _claim("F", "Their choices are then near guessing", "LL of the full-state policy", "reference/full_state/ll_bits",
           of=not_thirsty("gru"), paper=-1.574, bound=-1.281, above=False),
    Claim("F", "They spend most of their time at the root", "That share", paper=0.65, style=".0%",
          caveat="the bouts hold visits, and not how long each lasted"),
)
# fmt: on
MAZE_CLAIMS = (*_TREE, *_RADIAL, *_ARENA, *_APPENDICES)
