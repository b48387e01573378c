"""Runs with a user's own code, as commit 2b3a530 stored them, and one of them in format 2."""

import json
import shutil
import sys
from pathlib import Path

import pytest

import inherited_learned as il
from inherited_learned.data.files import pack_arrays
from inherited_learned.runs.config.compose import compose
from inherited_learned.runs.launch.plan import plan
from tests.formats.stored import COMMANDS
from tests.helpers import run_here

STORED = Path(__file__).with_name("format_1_lab")


@pytest.fixture(autouse=True)
def lab(tmp_path, monkeypatch):
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    for name in [name for name in sys.modules if name.startswith("stored_")]:
        del sys.modules[name]


def planned(kind, *more):
    (entry,) = plan(compose([*COMMANDS[kind], *more, "output_dir=."], config_dir=Path()))
    return entry


def rows():
    records = il.load_results(".").to_dict("records")
    return [{key: value for key, value in row.items() if value == value} for row in records]


def weights():
    return {path: path.stat().st_mtime_ns for path in Path().rglob("*.pt")}


def add_a_comment(name):
    Path(name).write_bytes(b"# A remark.\r\n" + Path(name).read_bytes().replace(b"\n", b"\r\n"))


def test_the_table_has_all_that_the_release_gave_and_where_noise_changes_a_verdict():
    for page in Path().rglob("audit.html"):
        page.write_bytes(page.read_bytes() + b"\n<!-- Figure 2 comes from here. -->\n")
    found = rows()
    for row, stored in zip(found, json.loads(Path("results.json").read_text(encoding="utf-8")), strict=True):
        assert row.items() >= stored.items()
    assert [value for row in found for key, value in row.items() if key.startswith("noisy_verdict/")] == ["reduced"]
    assert found[2]["noisy_verdict/θ <now>"] == "reduced"


def test_a_lost_page_gives_unknown_verdicts():
    for page in Path().rglob("audit.html"):
        page.unlink()
    assert {value for key, value in rows()[2].items() if key.startswith("verdict/")} == {"unknown"}


@pytest.mark.parametrize("kind", ["plug-in", "disrnn"])
def test_a_stored_command_is_done_and_its_network_loads(kind, recwarn):
    entry = planned(kind)
    assert entry.run.is_done()
    assert il.load_run(entry.run.folder.path, trust_code=True).model().hidden_size
    assert not [each for each in recwarn if "has changed" in str(each.message)]


def test_files_are_hashed_when_the_command_is_first_repeated(caplog):
    add_a_comment("stored_core.py")
    add_a_comment("stored_task.py")
    first = planned("plug-in")
    assert first.run.is_done() and "no hash of gain.txt" in caplog.text and "no hash of rates.txt" in caplog.text
    first.prepare()
    caplog.clear()
    add_a_comment("stored_analyses.py")
    assert planned("plug-in").run.is_done() and "no hash" not in caplog.text
    Path("rates.txt").write_text("5\n7\n")
    before = weights()
    (folder,) = run_here(".", *COMMANDS["plug-in"], config_dir=Path())
    assert il.load_run(folder.path).metrics["step/rate/mean"] == 6 and weights() == before
    assert rows()[2]["verdict/statistic/size"] == "higher"
    Path("gain.txt").write_text("2\n")
    assert not planned("plug-in").run.folder.exists()
    with pytest.warns(UserWarning, match="has changed"):
        il.load_run(folder.path, trust_code=True).model()


def test_edited_code_is_a_new_run_and_a_new_seed_joins_the_old_ones():
    stored = planned("plug-in")
    other = planned("plug-in", "seed=1")
    assert other.manifest.params == stored.manifest.params | {"seed": 1}
    assert other.run.analyses == stored.run.analyses
    Path("stored_core.py").write_text(Path("stored_core.py").read_text().replace("self.gain * x", "x"))
    assert not planned("plug-in").run.folder.exists()


def test_a_noisy_network_is_analysed_again_but_not_trained_again():
    before = weights()
    assert not planned("noisy").run.is_done()
    (folder,) = run_here(".", *COMMANDS["noisy"], config_dir=Path())
    assert weights() == before and len(list(folder.path.glob("analyses/*/results.json"))) == 2


def test_an_audit_whose_failure_was_kept_is_tried_again():
    entry = planned("plug-in")
    folder, (analysis,) = entry.run.folder, entry.run.analyses
    folder.step_file(analysis, analysis.audit_step).write_bytes(pack_arrays({}, {}))
    (folder.analysis_folder(analysis) / "audit.html").unlink()
    folder.save_results(folder.results())
    assert folder.has(analysis) and not entry.run.is_done()
    run_here(".", *COMMANDS["plug-in"], config_dir=Path())
    assert (folder.analysis_folder(analysis) / "audit.json").exists() and entry.run.is_done()


def test_format_2_opens_and_its_command_is_done():
    shutil.rmtree("runs")
    shutil.copytree(STORED.with_name("format_2"), "runs")
    entry, (row,) = planned("plug-in"), rows()
    assert entry.run.is_done() and il.load_run(entry.run.folder.path, trust_code=True).model().hidden_size
    report = il.Report.load(next(Path().rglob("audit.json")))
    assert {label: row[f"verdict/{label}"] for label in report.findings} == report.verdicts
    assert "θ" in report.to_html()
