"""`summary` and a sweep's closing lines, on real runs of the lab example's plug-ins."""

import json
import os
import re
import shutil
import subprocess
from dataclasses import replace

import pandas as pd
import pytest
from scipy import stats

from inherited_learned import load_results
from inherited_learned.cli.main import main
from inherited_learned.runs.storage.folder import State, run_folders
from tests.helpers import COMMAND, ROOT, run_here

LAB = ROOT / "examples" / "lab"
SMALL = ["env=pulses", "env.episodes=60", "env.steps=6", "architecture=leaky", "train.epochs=2"]
GRID = [*SMALL, "analysis=none", "train.lr=0.003,0.03", "architecture.hidden_size=3,5", "seed=0,1,2"]
AUDITED = [*SMALL, "architecture.hidden_size=3", "train.lr=0.003,0.03", "analysis.steps=dimension"]
AUDITED += ["analysis.statistics=participation_ratio"]
RATIO = [f"statistic/participation_ratio/{part}" for part in ("untrained", "trained", "difference")]


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    run_here(folder / "grid", *GRID, config_dir=LAB)
    run_here(folder / "audited", *AUDITED, config_dir=LAB)
    return folder


@pytest.fixture
def summary(out, capsys, monkeypatch):
    """Runs the verb on `out`, and gives what it said. Figures are not turned into images, which is slow."""
    monkeypatch.setattr("inherited_learned.reports.summary.page.image_of", lambda *_: b"")

    def said(*words, expect=0):
        assert main(["summary", f"output_dir={out}", *words]) == expect
        return "".join(capsys.readouterr())

    return said


def copied(source, out):
    shutil.copytree(source / "runs", out / "runs")
    return run_folders(out)


def table(out, name="summary"):
    return pd.read_csv(out / "summary" / f"{name}.csv").query("metric == 'val/ll_bits'")


def test_a_sweep_over_two_keys(stored, out, summary):
    scores = {}
    for folder in copied(stored / "grid", out):
        params = folder.manifest().params
        condition = params["train.lr"], params["architecture.hidden_size"]
        scores.setdefault(condition, []).append(folder.results().metrics["val/ll_bits"])
    assert "4 conditions from 12 finished runs. What varies: train.lr, architecture.hidden_size." in summary()
    found = table(out).set_index(["train.lr", "architecture.hidden_size"])
    for condition, values in scores.items():
        wanted = *stats.ttest_1samp(values, 0).confidence_interval(), 3, "simulated"
        assert tuple(found.loc[condition, ["low", "high", "n", "marks"]]) == pytest.approx(wanted)
    wanted = stats.ttest_rel(scores[0.03, 3], scores[0.003, 3]).pvalue
    assert len(table(out, "contrasts")) == 4 and table(out, "contrasts")["p"].iloc[0] == pytest.approx(wanted)
    assert (out / "summary" / "against_train.lr.pdf").exists()
    curves = {path.stem for path in (out / "summary").glob("curves_*")}
    assert curves == {"curves_train-loss_bits"}, "one validation makes no curve"
    assert "2 conditions from 4 finished runs" in summary("train.lr=3e-2", "seed=0,1", "metrics=val/ll*")
    assert set(pd.read_csv(out / "summary" / "summary.csv")["metric"]) == {"val/ll_bits"}


def test_failed_unfinished_and_damaged_runs_are_listed_and_left_out(stored, out, summary):
    failed, killed, damaged, *_ = copied(stored / "grid", out)
    failed.set_state(State("failed", detail="The loss <diverged>."))
    killed.set_state(State("running", 0.5, "epoch 1/2"))
    for unfinished in (failed, killed):  # one that has finished once keeps its results
        shutil.rmtree(unfinished.path / "analyses")
    next(damaged.path.glob("analyses/*/results.json")).write_text("{")
    assert "damaged: 3 runs" in summary()
    page = (out / "summary" / "index.html").read_text(encoding="utf-8")
    assert sorted(re.findall(r"<li><b>(\w+)</b>: ", page)) == ["damaged", "failed", "interrupted"]
    assert "The loss &lt;diverged&gt;." in page and "results.json" in page
    assert table(out)["n"].sum() == 9 and table(out)["marks"].str.contains("1 run").sum() == 3


def test_the_verdicts_are_those_of_each_runs_own_audit(stored, out, summary):
    first, second = copied(stored / "audited", out)
    (record,) = first.path.glob("analyses/*/audit.json")
    # Whatever so small an audit said, the summary must take its word.
    content = json.loads(record.read_bytes())
    content["findings"]["lead"]["effects"]["verdict"], content["findings"]["lead"]["provisional"] = "reduced", "why"
    record.write_text(json.dumps(content), "utf-8")
    lr = first.manifest().params["train.lr"]
    assert re.search(rf"lead +train.lr={lr} +1 reduced\?", summary())
    rows = pd.read_csv(out / "summary" / "summary.csv").set_index(["train.lr", "metric"]).loc[lr]
    for metric in ("audit/lead/untrained", "audit/lead/trained", "step/dimension/trained", *RATIO):
        assert rows.loc[metric, "mean"] == pytest.approx(first.results().metrics[metric])
    assert re.fullmatch(r"1 (higher|lower|same|inconclusive)\??", rows.loc[RATIO[1], "verdicts"])
    for path in first.path.glob("analyses/*/audit.*"):
        path.write_bytes(path.read_bytes()[:500])
    found = load_results(out).set_index("folder")[["verdict/lead", "verdict/answer"]]
    assert set(found.loc[str(first.path)]) == {"unknown"} and "unknown" not in set(found.loc[str(second.path)])


@pytest.mark.parametrize("listing", ["steps", "statistics", "baselines"])
def test_runs_with_other_analyses_or_other_code_are_not_pooled(listing, stored, out, summary):
    first, second, *_ = copied(stored / "grid", out)
    results = first.results()
    listed = {f"analysis.{listing}.{key}": key for key in ("a", "a._target_", "b", "b.size")}
    first.save_results(replace(results, analysis=replace(results.analysis, **{listing: listed})))
    manifest = json.loads((second.path / "run.json").read_text())
    manifest["params"]["architecture._source_"] = "edited"
    second.write("run.json", manifest)
    said = summary("metrics=model/parameters")
    assert "6 conditions from 12" in said and f"analysis.{listing}," in said and f"analysis.{listing}.b" not in said
    assert "not all made from the same code" in (out / "summary" / "index.html").read_text(encoding="utf-8")


@pytest.mark.system
def test_the_closing_lines_say_what_is_shared_once_and_give_the_verdicts(stored, out, capsys):
    copied(stored / "audited", out)
    assert main(["--config-dir", str(LAB), "-m", *AUDITED, f"output_dir={out}"]) == 0
    said = capsys.readouterr().out
    assert said.count("env.episodes=60") == 1 and "_source_" not in said
    assert re.search(r"pulses-none-leaky-seed0 train.lr=0.03 +done", said)
    for row in load_results(out).to_dict("records"):
        assert re.search(rf"lead +train.lr={row['train.lr']} +1 {re.escape(row['verdict/lead'])}\b", said)
    assert "Next: inherited-learned summary output_dir=" in said


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("metric=val/ll_bits", "Did you mean metrics"),
        ("metrics=val/ll_bit", "Did you mean val/ll_bits"),
        ("train.lr=7", "They have: 0.0"),
        ("analyses=some", "last or all"),
        ("outputs", "output_dir="),
        (f"out={__file__}", "is a file"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(word, message, stored, out, summary):
    assert "no runs" in summary(expect=2)
    (out / "runs").symlink_to(stored / "audited" / "runs")
    assert message in summary(word, expect=2) and not (out / "summary").exists()


def test_a_released_folder_has_a_summary(out, summary):
    shutil.copytree(ROOT / "tests" / "formats" / "format_1", out / "runs")
    summary()
    assert table(out)["mean"].tolist() == pytest.approx([-1.64721590842957])


@pytest.mark.system
def test_a_read_only_folder_is_summarised_elsewhere(stored, tmp_path):
    # Root obeys permissions once it has given up the right to override them.
    unprivileged = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []
    if unprivileged and not shutil.which("setpriv"):
        pytest.skip("root needs setpriv to give up its privileges")
    theirs = tmp_path / "theirs"
    killed = copied(stored / "audited", theirs)[0]
    killed.set_state(State("running", 0.5, "epoch 1/2"))
    shutil.rmtree(killed.path / "analyses")
    command = [*unprivileged, *COMMAND, "summary", f"output_dir={theirs}"]
    subprocess.run(["chmod", "-R", "a-w", theirs], check=True)
    try:
        refused = subprocess.run(command, capture_output=True, text=True)
        done = subprocess.run([*command, f"out={tmp_path / 'mine'}"], capture_output=True, text=True)
    finally:
        subprocess.run(["chmod", "-R", "u+w", theirs], check=True)
    assert refused.returncode == 2 and "read-only. Add out=DIR" in refused.stderr
    assert done.returncode == 0, done.stderr
    page = (tmp_path / "mine" / "index.html").read_text(encoding="utf-8")
    (link,) = re.findall(r'href="([^"]*audit.html)"', page)
    assert (tmp_path / "mine" / link).is_file() and "<b>interrupted</b>" in page
    assert (tmp_path / "mine" / "labels.png").read_bytes().startswith(b"\x89PNG")
