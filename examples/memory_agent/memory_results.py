"""After the sweep, `python memory_results.py OUTPUT_DIR` gives the table and the figure of docs/findings/studies.md."""

import sys

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import inherited_learned as il

LABELS, STEP = ("position", "heading", "cue"), "step/memory"
SCORES = {
    "Current image, no network": "input",
    "Inherited": "inherited",
    "Learned by the encoder": "learned_encoder",
    "Learned by the recurrence": "learned_recurrence",
    "Trained": "trained",
    "Change in the return when it is swapped": "return_swapped",
}
VERDICTS = {
    "Verdict": "verdict",
    "Verdict under read-out noise": "verdict_noisy",
    "Verdict on the encoder's part": "verdict_encoder",
    "Verdict on the recurrence's part": "verdict_recurrence",
    "Needed for the return": "needed",
}


def mean_and_sd(values: pd.Series) -> str:
    missing = f" (n={values.count()})" if values.isna().any() else ""
    return f"{values.mean():.2f} ± {values.std():.2f}{missing}".replace("-0.00", "0.00").replace("-", "−")


def counts(runs: pd.DataFrame, stem: str) -> str:
    """How many seeds had each verdict."""
    found = {name.rpartition("_")[2]: int(runs[name].sum()) for name in runs if name.rpartition("_")[0] == stem}
    return ", ".join(f"{count} `{verdict}`" for verdict, count in sorted(found.items(), key=lambda each: -each[1]))


def table(runs: pd.DataFrame) -> str:
    """In Markdown, with a column for each label."""
    stems = [f"{STEP}/{label}" for label in LABELS]
    rows = [["", *LABELS], ["---"] * (len(LABELS) + 1)]
    rows += [[title, *(mean_and_sd(runs[f"{stem}_{name}"]) for stem in stems)] for title, name in SCORES.items()]
    rows += [[title, *(counts(runs, f"{stem}_{name}") for stem in stems)] for title, name in VERDICTS.items()]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def curves(arrays: list[dict]) -> Figure:
    """The two learned parts over training, with a line for each seed."""
    figure, epochs = Figure(figsize=(9, 3), layout="constrained"), arrays[0][f"{STEP}/epochs"]
    for axes, label in zip(figure.subplots(1, len(LABELS), sharey=True), LABELS, strict=True):
        for part, colour in (("encoder", "#E69F00"), ("recurrence", "#0072B2")):
            gains = np.transpose([each[f"{STEP}/{label}_learned_{part}_curve"] for each in arrays])
            axes.plot(gains, color=colour, linewidth=1)[0].set_label(f"learned by the {part}")
        axes.axhline(0, color="#999999", linewidth=0.6)
        axes.set(title=label, xlabel="epoch", xticks=range(len(epochs)), xticklabels=epochs)
    figure.axes[0].set_ylabel("gain in score")
    figure.axes[0].legend(frameon=False)
    figure.suptitle("A MiniGrid agent (simulated); a line for each seed")
    return figure


if __name__ == "__main__":
    runs = il.load_results(sys.argv[1])
    print(table(runs), f"\n\nIntact return: {mean_and_sd(runs[f'{STEP}/return'])}")
    curves([il.load_run(folder).arrays for folder in runs["folder"]]).savefig("memory_agent.png", dpi=130)
