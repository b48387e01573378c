"""The DisRNN on simulated agents: recovery, penalties, and the reversal task of Zhu and Kimmel."""

import numpy as np

from inherited_learned.auditing.report.records import SMALLEST_EFFECT
from inherited_learned.reports.cells import (
    DECIMAL,
    FINE,
    PERCENT,
    TENTHS,
    Cell,
    Table,
    cell_of,
    derived,
    described,
    measured,
    number,
)
from inherited_learned.reports.records import RunRecord
from inherited_learned.reports.results import Missing, Results, Setup

BANDIT = Setup("bandit", "onehot", "disrnn", sweep="recovery")
REVERSAL = Setup("reversal", "onehot", "disrnn", sweep="reversal")
_CORES = {"DisRNN": REVERSAL, "GRU": REVERSAL.made_by("reversal", architecture="gru")}
PENALTY_SCALES = (0.01, 1.0, 10.0, 100.0)
AGENT, HELD_OUT, OPEN = "reference/agent/likelihood", "val/likelihood", "disrnn/open_latents"
_FIT_COLUMNS = ("Held-out likelihood", "The agent's", "Gap", "Open latents")


def at_penalty(scale: float) -> Setup:
    """The Q-learner's set-up, with the bottlenecks' penalties multiplied by `scale`."""
    return BANDIT.made_by("penalties", {"architecture.penalty_scale": scale})


def _fit(results: Results, setup: Setup) -> list[Cell]:
    return [
        measured(results, setup, HELD_OUT, FINE),
        measured(results, setup, AGENT, FINE),
        derived(results, [(setup, AGENT), (setup, HELD_OUT)], np.subtract, FINE),
        measured(results, setup, OPEN if setup.architecture == "disrnn" else None, TENTHS),
    ]


def _seeds(results: Results, setup: Setup, metric: str = "recovery/passed", above: float = 0) -> Cell:
    found = results.sample((setup, metric))
    if isinstance(found, Missing):
        return cell_of(found, PERCENT)
    counted = found.values > above
    return described(found, f"{counted.sum()} of {counted.size}", mean=float(counted.mean()))


def recovery(results: Results) -> Table:
    """Whether the DisRNN finds the variables of agents whose rules are known."""
    rows = []
    for agent, label, variables in (
        ("q_learning", "Q-learning: Q0, then Q1", ("q_0", "q_1")),
        ("actor_critic", "Actor-critic: value, then preference", ("value", "preference")),
    ):
        setup = BANDIT.made_by("recovery", {"env.agent": agent})
        matches = (measured(results, setup, f"recovery/{name}", DECIMAL) for name in variables)
        rows.append((label, [*_fit(results, setup), *matches, _seeds(results, setup)]))
    notes = (
        "A seed recovers the agent if exactly two latents are open, each has |r| > 0.95 with a variable of its own, "
        "and the gap is within 0.005. Likelihoods are normalised, so chance is 0.5.",
    )
    columns = ("Agent", *_FIT_COLUMNS, "|r|, first", "|r|, second", "Seeds that recover it")
    return Table("recovery", "The DisRNN on agents with a known answer", columns, rows, notes)


def penalty_sweep(results: Results) -> Table:
    """The fit to the Q-learner at each scale of the penalties."""
    setups = {f"{scale:g}": at_penalty(scale) for scale in PENALTY_SCALES}
    rows = [(label, [*_fit(results, setup), _seeds(results, setup)]) for label, setup in setups.items()]
    columns = ("Penalties, × the default", *_FIT_COLUMNS, "Seeds that recover it")
    return Table("penalties", "The bottlenecks' penalties, on the Q-learner", columns, rows)


def reversal_fit(results: Results) -> Table:
    """Each network's likelihood on the reversal task."""
    rows = [
        (label, [measured(results, setup, "train/likelihood", FINE), *_fit(results, setup)])
        for label, setup in _CORES.items()
    ]
    notes = (
        "The agent is our own successor-representation model. The paper's is not public, and it prints no values.",
    )
    return Table("reversal", "The reversal task: Likelihood", ("Network", "Training", *_FIT_COLUMNS), rows, notes)


def reversal_learning(results: Results) -> Table:
    """How accuracy rises within blocks, across blocks and across sessions, in the agent and in the networks."""
    sources = [(REVERSAL, "data"), *((setup, how) for setup in _CORES.values() for how in ("predicted", "played"))]
    rows = [
        (label, [measured(results, setup, f"accuracy/{source}/{name}", style) for setup, source in sources])
        for label, name, style in (
            ("First encounter in a block", "encounter_1", PERCENT),
            ("Fifth encounter", "encounter_5", PERCENT),
            ("Within blocks: rise with each encounter", "within_blocks", ".2%"),
            ("Inference trials", "inference", PERCENT),
            ("Across blocks: their rise with each block", "across_blocks", ".2%"),
            ("Across sessions: their rise with each session", "across_sessions", ".2%"),
        )
    ]
    columns = ("Accuracy", "The agents", *(f"{core}, {how}" for core in _CORES for how in ("predicting", "playing")))
    notes = (
        "A network predicts from an agent's history, and plays from its own. The two nearly agree, since feedback "
        "reveals the right response whichever was chosen. Rises are least-squares slopes.",
    )
    return Table("reversal_learning", "The reversal task: Learning at three time scales", columns, rows, notes)


def _latent(run: RunRecord, k: int) -> list[Cell]:
    stem, metrics = f"latent_{k}", run.metrics

    def shown(name: str, style: str, less: str = "") -> Cell:
        if name not in metrics:
            return Cell()
        return Cell(number(value := metrics[name] - metrics.get(less, 0), style), mean=value)

    follows = ((abs(r), name.rpartition("/")[2]) for name, r in metrics.items() if name.startswith(f"{stem}/r"))
    strength, best = max(follows, default=(0, ""))
    return [
        shown(f"{stem}/sigma", DECIMAL),
        shown(f"{stem}/choice_sigma", ".2f"),
        shown(f"{stem}/open_stimuli", ".0f"),
        Cell(f"{best.replace('_', ' ')}, {strength:.2f}" if best else ""),
        *(shown(f"{stem}/r_within_sessions/{name}", ".2f") for name in ("pair", "context")),
        shown(f"lesion/{stem}/likelihood", DECIMAL, "lesion/none/likelihood"),
        shown(f"lesion/{stem}/played/inference", PERCENT, "lesion/none/played/inference"),
    ]


def reversal_latents(results: Results) -> Table:
    """What each open latent reads and follows, and what its lesion costs."""
    found = results.sample((REVERSAL, OPEN), (REVERSAL, "lesion/none/likelihood"))
    columns = (
        *("Latent", "Data", "σ", "Choice σ", "Stimuli read", "Follows best, |r|", "|r|, pair", "|r|, context"),
        *("Lesion: likelihood", "Lesion: inference accuracy"),
    )
    if isinstance(found, Missing):
        rows = [("Any", [cell_of(found, DECIMAL), *[Cell()] * (len(columns) - 2)])]
    else:
        rows = [
            (f"Seed {run.seed}, latent {k}", [Cell(", ".join(found.marks), changes=found.changes), *_latent(run, k)])
            for run in found.runs
            for k in range(1, int(run.metrics[OPEN]) + 1)
        ]
    notes = (
        "Every open latent of every seed. |r| is the mean over the four sessions, since a code may change its sign "
        "with new stimuli; the best variable may also be one that spans them. Correct is the right response to this "
        "trial's stimulus, which is pair XOR context, and drive is the agent's own leaning. A lesion holds the latent "
        "at its mean; inference is that of the network playing.",
    )
    title = "The reversal task: Latents and their lesions"
    return Table("reversal_latents", title, columns, rows, notes)


def reversal_audit(results: Results) -> Table:
    """How much of each code in the reversal task is inherited, and how much is learned."""
    shown = {"Input": "input", "Recent inputs": "recent", "Untrained": "untrained", "Trained": "trained"}
    parts = ("inherited", "learned")

    def cells(setup: Setup, stem: str) -> list[Cell]:
        scores = [measured(results, setup, f"{stem}/{rung}", DECIMAL) for rung in (*shown.values(), "learned")]
        return scores + [_seeds(results, setup, f"{stem}/{part}_low", SMALLEST_EFFECT) for part in parts]

    rows = [
        (f"{core}: {label}", cells(setup, f"audit/{key}"))
        for core, setup in _CORES.items()
        for key, label in (
            ("context", "context"),
            ("context_last_session", "context, in the last session"),
            ("pair", "pair"),
            ("pair_last_session", "pair, in the last session"),
            ("drive", "the agent's drive"),
        )
    ]
    notes = (
        "Scores are the share of a label's entropy or variance that a linear probe recovers from all the states. "
        "Untrained is the same network before training, and learned is the gain on that. A seed counts if the audit's "
        f"interval for that part lies above {SMALLEST_EFFECT}. A code that changes its sign with the stimuli scores "
        "low over all four sessions, and high in one.",
    )
    columns = ("Code", *shown, "Learned", *(f"Seeds with some {part}" for part in parts))
    return Table("reversal_audit", "The reversal task: Inherited or learned?", columns, rows, notes)


DISRNN_TABLES = (recovery, penalty_sweep, reversal_fit, reversal_learning, reversal_latents, reversal_audit)
