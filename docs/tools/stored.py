"""Values from the benchmarks' and the studies' stored output, and from the papers' published runs."""

import re

import pandas as pd

from docs.tools.formats import ROOT, STORED, number, table, tally

RESULTS = ROOT / "docs" / "results"


def values() -> dict[str, str]:
    return _tables() | _papers() | _sweeps()


def _tables() -> dict[str, str]:
    """`benchmarks/matched` is that whole file, and `benchmarks/matched.0` its first table."""
    found = {}
    for path in STORED.glob("*/*.md"):
        name, text = f"{path.parent.name}/{path.stem}", path.read_text(encoding="utf-8")
        found[name] = text.strip()
        for place, each in enumerate(re.findall(r"(?:^\|.*\n)+", text, re.MULTILINE)):
            found[f"{name}.{place}"] = each.strip()
    return found


def _papers() -> dict[str, str]:
    runs = pd.read_csv(RESULTS / "runs.csv", low_memory=False)
    mice = runs[runs["run"].str.fullmatch(r"tree-structural-gru-seed\d")]
    found = {}
    for probe in ("probe", "paper_probe"):
        gain = mice[f"{probe}/node/trained"] - mice[f"{probe}/node/untrained"]
        found[f"mice.{probe}_gain"] = number(100 * gain.mean(), ".1f")
    arena = runs[(runs["env"] == "arena") & (runs["train.epochs"] == runs["train.epochs"].max())]
    for name in ("share", "null_share"):
        found[f"arena.{name}"] = number(arena[f"gridness/mean/trained/{name}"].mean(), ".1%")
    scorecard = (RESULTS / "scorecard.md").read_text(encoding="utf-8")
    first, second = re.findall(r"^Of \d+ claims.*", scorecard, re.MULTILINE)
    found["scorecard"] = f"- The first paper: {first}\n- The second paper: {second}"
    return found


def _sweeps() -> dict[str, str]:
    runs = pd.read_csv(STORED / "studies" / "sweeps.csv")
    header = ["Untrained", "Matched", "Trained", "Verdicts", "Used"]

    def cells(some: pd.DataFrame, label: str) -> list[str]:
        scores = [number(some[f"audit/{label}/{rung}"].mean()) for rung in ("untrained", "matched", "trained")]
        return [*scores, tally(some[f"verdict/{label}"]), tally(some[f"use_verdict/{label}"])]

    context, bandit = (runs[runs["env"] == name] for name in ("context", "meta_bandit"))
    by_gain = [
        [f"`{label}`", f"{gain:g}", *cells(some, label)]
        for label in ("answer", "cued_coherence", "ignored_coherence")
        for gain, some in context.groupby("architecture.gain")
    ]
    beliefs = [[f"`{label}`", *cells(bandit, label)] for label in ("belief_left", "belief_right", "p_left", "p_right")]
    return {
        "context_gain": table(["Label", "Gain", *header], by_gain),
        "bandit_belief": table(["Label", *header], beliefs),
        "bandit.score": number(bandit["val/score"].mean(), ".1f"),
    }
