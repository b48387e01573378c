"""The forms that a report takes, and the audit of a run's own policy."""

import io
import json
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
import torch

from inherited_learned.auditing import progress
from inherited_learned.auditing.cache import Cache
from inherited_learned.auditing.report.text import sentence
from inherited_learned.data.episodes import Episodes
from inherited_learned.models.policies import build_model
from inherited_learned.runs.policy_audit import Policies, policy_audit
from tests.auditing.cases import HOSTILE, arrays, audit_of


@pytest.fixture(scope="module")
def report():
    y, trained, twins = arrays(twins=2)
    options = {"title": HOSTILE, "references": {HOSTILE: twins[0]}, "readout_noise": 0.1, "conditional": True}
    return audit_of({HOSTILE: y}, trained, twins, **options)


def test_the_page_is_self_contained_and_users_text_stays_text(report):
    tags, words, parser = [], [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, pairs: tags.append((tag, dict(pairs))), words.append
    parser.feed(report.to_html())
    assert [values["src"][:22] for _, values in tags if "src" in values] == ["data:image/png;base64,"]
    assert not [tag for tag, values in tags if tag in ("script", "link") or "onerror" in values]
    assert sentence(report.findings[HOSTILE]) in words and report.methods in words and words.count(HOSTILE) == 5
    assert "<body" not in report._repr_html_() and "\x1b" not in str(report) and "[red]\\x1b[2J" in str(report)


def test_the_exports_hold_the_same_numbers(report, tmp_path):
    learned = report.findings[HOSTILE].effects.learned
    frame, table = report.to_frame(), pd.read_csv(report.save(tmp_path / "a.CSV"))
    np.testing.assert_allclose(table[["value", "low", "high"]], frame[["value", "low", "high"]])
    assert set(table.label) == {f"'{HOSTILE}"} and set(frame.label) == {HOSTILE}
    row = frame.query("section == 'effect' and name == 'learned'").iloc[0]
    assert (row.verdict, row.value, row.low, row.high) == ("learned", learned.value, learned.low, learned.high)
    content = json.loads(report.save(tmp_path / "a.json").read_bytes(), parse_constant=pytest.fail)
    assert (
        content["findings"][HOSTILE]["effects"]["learned"] == vars(learned) and content["verdicts"] == report.verdicts
    )
    assert report.metrics()[f"{HOSTILE}/learned_low"] == learned.low
    assert f"a gain of +{learned.value:.2f} [+{learned.low:.2f}, +{learned.high:.2f}]" in sentence(
        report.findings[HOSTILE]
    )


def test_three_episodes_give_a_page_without_intervals():
    y, trained, twins = arrays(count=3, twins=1)
    few = audit_of({"y": y}, trained, twins)
    assert few.verdicts == {"y": "inconclusive"} and "needs 8 held-out episodes, and it is scored in 3" in few.to_html()
    assert few.to_frame().low.isna().all() and "nan" not in str(few) + few.to_csv()


@pytest.mark.parametrize("terminal", [False, True])
def test_progress_is_shown(terminal, monkeypatch):
    stream = io.StringIO()
    monkeypatch.setattr("sys.stderr", stream)
    monkeypatch.setattr(progress, "SECONDS_A_LINE", 0)
    monkeypatch.setenv("TTY_COMPATIBLE", str(int(terminal)))
    monkeypatch.setenv("TERM", "xterm")
    y, trained, twins = arrays(count=10, twins=2)
    audit_of({"y": y}, trained, twins)
    assert not stream.getvalue()
    audit_of({"y": y}, trained, twins, progress=True)
    assert "4/5" in stream.getvalue() and ("━" in stream.getvalue()) == terminal


def test_a_policy_is_audited_on_a_sample_of_chunks_with_episodes_kept_whole(capsys):
    def policy(seed):
        return build_model("gru", 2, 2, seed=seed, hidden_size=8, dropout=0.0).eval()

    rng = np.random.default_rng(0)
    x = rng.standard_normal((60, 10, 2))
    side = np.where(np.arange(10) % 5 == 0, -1, x[..., 0] > 0)
    episodes = Episodes.from_arrays(x, labels={"side": side, "id": np.arange(60), "still": 0 * side})
    state, labels = torch.get_rng_state(), {"side": "class", "still": "class"}
    arguments = Policies(policy(0), policy(1), policy), replace(episodes, groups=np.zeros(60)), np.arange(60) >= 40
    audit = policy_audit(*arguments, labels=labels, cache=Cache(), chunk_length=5, most_steps=300)
    plan, report = audit.plan, audit.report()
    finding = report.findings["side"]
    assert ((plan.split.fold == 0) == (plan.episodes.labels["id"] >= 40)).all() and plan.episodes.clock.max() == 4
    assert (finding.classes, finding.units, finding.steps) == (("0", "1"), 20, 160)
    assert finding.verdict not in ("learned", "both") and finding.effects.inherited.low > 0.05 and report.lesions
    assert "500 of the run's 600 steps" in " ".join(report.notes) and "'still' is left out" in " ".join(report.notes)
    assert torch.equal(state, torch.get_rng_state()) and capsys.readouterr() == ("", "")
