"""The casebook's numbers, from its stored reports. Only the published figures are typed."""

import numpy as np

import inherited_learned as il
from docs.tools.formats import STORED, number, table, tally, with_interval

REPORTS = STORED / "casebook"


def values() -> dict[str, str]:
    cases = value_beliefs, belief_geometry, grokking, parts_of_speech, it_cortex, number_units
    found = {f"{case.__name__}.{name}": value for case in cases for name, value in case().items()}
    return {name: value if isinstance(value, str) else number(value) for name, value in found.items()}


def _report(case: str, name: str = "report") -> il.Report:
    return il.Report.load(REPORTS / case / f"{name}.json")


def _contrast(result) -> str:
    return f"{with_interval(result.difference, *result.interval)}, `{result.verdict}`"


def _gain(finding) -> str:
    gain = finding.effects.learned
    return f"{with_interval(gain.value, gain.low, gain.high)}, `{finding.verdict}`"


def value_beliefs() -> dict:
    report = _report("value_beliefs")
    result, belief = report.statistics["R², as in the paper"], report.findings["belief"]
    reservoirs = {name: each for name, each in result.against.items() if name.startswith("reservoir")}
    seeds = f"{result.trained:.2f}; seeds from {min(result.each):.2f} to {max(result.each):.2f}"
    rows = [["Untrained", "0.41", number(result.untrained), _contrast(result)]]
    for name, each in reservoirs.items():
        published = "0.63" if name.endswith("1.9") else ""
        rows.append([name.capitalize(), published, number(each.untrained), _contrast(each)])
    matched = result.against["matched"]
    rows.append(["Matched twins", "", number(matched.untrained), _contrast(matched)])
    rows.append(["Trained", "0.665; seeds from 0.52 to 0.80", seeds, ""])
    return {
        "table": table(["R² of the belief", "Published", "Ours", "The trained networks' gain on it"], rows),
        "untrained": result.untrained,
        "reservoir": max(each.untrained for each in reservoirs.values()),
        "trained": result.trained,
        "noiseless_gain": number(report.statistics["R², without noise"].difference, "+.2f"),
        "probe_gain": number(min(belief.against[name].difference for name in reservoirs), "+.2f"),
        "verdict": f"`{belief.verdict}`",
        "share": number(belief.effects.share.value, ".0%"),
        "use": f"`{belief.use.verdict}`",
        "effect": belief.use.effect.value,
    }


def belief_geometry() -> dict:
    report = _report("belief_geometry")
    error, belief, state = report.statistics["squared error"], *report.findings.values()

    def scores(finding) -> list[str]:
        return [number(finding.rungs[rung].score.value, ".3f") for rung in ("recent", "start", "trained")]

    errors = [number(each, ".4f") for each in (error.untrained, error.trained)]
    rows = [
        ["The belief, R²", *scores(belief), _gain(belief)],
        ["The belief, squared error", "", *errors, f"`{error.verdict}`"],
        ["The hidden state, score", *scores(state), _gain(state)],
    ]
    return {
        "table": table(["", "Recent tokens", "Untrained", "Trained", "Change"], rows),
        "untrained": belief.rungs["start"].score.value,
        "ratio": number(error.untrained / error.trained, ".0f"),
        "observer": state.rungs["ideal observer"].score.value,
        "inherited": number(state.shares.inherited.value, ".0%"),
        "left": number(state.shares.left.value, ".0%"),
        "use": f"`{belief.use.verdict}`",
        "state_use": f"`{state.use.verdict}`",
    }


def grokking() -> dict:
    results = _report("grokking").statistics
    seeds = [_report("grokking", f"seed_{seed}") for seed in range(len(results["accuracy"].each))]
    published = {"neurons with one frequency": "0.85", "power at five frequencies": "five frequencies matter"}
    rows = [
        [name.capitalize(), published.get(name, ""), number(each.untrained), _listed(each.each), f"`{each.verdict}`"]
        for name, each in results.items()
    ]
    for label in seeds[0].findings:
        found = [each.findings[label] for each in seeds]
        before, after = ([each.rungs[rung].score.value for each in found] for rung in ("start", "trained"))
        verdicts = tally(each.verdict for each in found)
        rows.append([f"R² of the {label}", "", number(np.mean(before)), _listed(after), verdicts])
    erasures = [lesion for each in seeds for lesion in each.lesions if "strongest" in (lesion.label or "")]
    harms = {
        "Bits lost by erasing the strongest": [-each.change.value for each in erasures],
        "The same for random directions": [-np.mean(each.controls) for each in erasures],
    }
    rows += [[name, "", "", _listed(each), ""] for name, each in harms.items()]
    return {
        "table": table(["", "Published", "Untrained", "Trained, by seed", "Verdict"], rows),
        "waves": np.mean([next(iter(each.findings.values())).rungs["trained"].score.value for each in seeds]),
        "waves_before": np.mean([next(iter(each.findings.values())).rungs["start"].score.value for each in seeds]),
    }


def _listed(values) -> str:
    return ", ".join(map(number, values))


def parts_of_speech() -> dict:
    reports = il.ReportGrid.load(REPORTS / "parts_of_speech" / "report.json").reports.values()
    rows = []
    for layer, report in zip(("Embeddings", "Block 3", "Block 6"), reports, strict=True):
        tags, control = report.findings.values()
        pairs = []
        for rung in ("untrained", "trained embeddings", "trained"):
            accuracy, on_control = (100 * each.rungs[rung].accuracy for each in (tags, control))
            pairs.append(f"{accuracy:.1f} ({number(accuracy - on_control, '.1f')})")
        rows.append([layer, *pairs, _gain(tags), _contrast(tags.against["trained embeddings"])])
    tags, control = list(reports)[1].findings.values()
    header = ["", "Twins", "Kept embeddings", "Trained", "Gain on the twins", "Gain on kept embeddings"]
    return {
        "table": table(header, rows),
        "words": f"{tags.steps:,}",
        **{rung.split()[-1]: number(each.accuracy, ".0%") for rung, each in tags.rungs.items()},
        "use": f"`{tags.use.verdict}`",
        "effect": tags.use.effect.value,
        "control_use": f"`{control.use.verdict}`",
        "control_effect": control.use.effect.value,
    }


def it_cortex() -> dict:
    results = _report("it_cortex").statistics
    rows = []
    for name, each in results.items():
        others = [number(each.against[rung].untrained) for rung in ("animate or not", "matched")]
        rows.append([name.capitalize(), *others, number(each.untrained), number(each.trained), _contrast(each)])
    people = results["people"]
    return {
        "table": table(["ρ with", "Animate or not", "Matched", "Twins", "Trained", "Gain on the twins"], rows),
        "untrained": people.untrained,
        "trained": people.trained,
        "verdict": f"`{people.verdict}`",
        "lower": people.ceiling[0],
        "upper": people.ceiling[1],
    }


def number_units() -> dict:
    report = _report("number_units")
    rows = [
        [name.capitalize(), number(each.untrained, ".1%"), number(each.trained, ".1%"), _contrast(each)]
        for name, each in report.statistics.items()
    ]
    most, decoded = list(report.statistics.values())[-1], report.findings["log number"]
    scores = [number(decoded.rungs[rung].score.value) for rung in ("untrained", "trained")]
    rows.append(["R² of the number's logarithm", *scores, _gain(decoded)])
    return {
        "table": table(["", "Twins", "Trained", "Change"], rows),
        "untrained": number(most.untrained, ".0%"),
        "trained": number(most.trained, ".0%"),
    }
