"""Is the reversal task's context abstract because of training, or is its parallelism inherited? Agents are simulated.

    python examples/reversal_abstraction.py [KEY=VALUE ...]

It trains three GRUs, or finds them in output_dir, and prints the table of docs/findings/studies.md. For the second
paper's own network, add architecture=disrnn.
"""

import sys

import numpy as np

import inherited_learned as il
from inherited_learned.models.replay import replay

AGENTS = 150  # of those held out


def main(*overrides):
    settings = {"architecture": "gru", "seed": "0,1,2", "analysis": "none"}
    settings |= dict(each.split("=", 1) for each in overrides)
    runs = [il.load_run(path) for path in il.sweep("env=reversal", *map("=".join, settings.items()))["folder"]]
    episodes = runs[0].task.validation
    episodes = episodes.select(np.arange(len(episodes))[:AGENTS])
    context, session = episodes.labels["context"], episodes.labels["session"]
    # Nothing has shown the context yet on the first trial of a block or of a session.
    informed = (context == np.roll(context, 1)) & (session == np.roll(session, 1)) & (episodes.clock > 0)
    last = informed & (session == session.max())
    questions = {
        "context, across stimuli": ("context", "stimulus", last),
        "context, across sessions": ("context", "session", informed),
        "pair, across contexts": ("pair", ["context", "stimulus"], last),
    }
    statistics = {
        f"{measure.__name__} of {name}": measure(variable, conditions, mask=mask)
        for name, (variable, conditions, mask) in questions.items()
        for measure in (il.statistics.ccgp, il.statistics.parallelism)
    }
    trained, starts = ([replay(run.model(trained=each), episodes).states for run in runs] for each in (True, False))
    report = il.audit_states(trained, None, episodes, start=starts, labels=[], statistics=statistics)
    print("| Statistic | Untrained | Trained | Each seed | Difference | Verdict | Shuffles: untrained, trained |")
    for name, found in report.statistics.items():
        each = ", ".join(f"{value:.2f}" for value in found.each)
        print(
            f"| {name} | {found.untrained:.2f} | {found.trained:.2f} | {each} | {found.difference:+.2f} "
            f"[{found.low:+.2f}, {found.high:+.2f}] | {found.verdict} "
            f"| {found.untrained_shuffle.verdict}, {found.shuffle.verdict} |"
        )
    return report


if __name__ == "__main__":
    main(*sys.argv[1:])
