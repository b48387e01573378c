"""What a summary says of odd values, and which files it may touch."""

import csv
import math
import os

import pytest

from inherited_learned.cli.common import print_verdicts
from inherited_learned.errors import InputError
from inherited_learned.reports.records import Audited, Verdict
from inherited_learned.reports.summary.conditions import BY_PARTICIPANT, sweep_of
from inherited_learned.reports.summary.contrasts import contrasts_of
from inherited_learned.reports.summary.output import replace_files
from inherited_learned.reports.summary.page import write_summary
from inherited_learned.reports.table import for_users, records_in, table_of
from tests.reports.summary.made_up import SCORE, run, seeds


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if not path.name.startswith(".")}


def test_only_files_that_are_as_we_wrote_them_are_replaced_or_removed(tmp_path):
    (tmp_path / "notes.tex").write_bytes(b"mine")
    replace_files(tmp_path, {"a.csv": b"1", "b.tex": b"2", "c.tex": b"3"})
    (tmp_path / "c.tex").write_bytes(b"edited")
    replace_files(tmp_path, {"a.csv": b"4"})
    kept = {"notes.tex": b"mine", "a.csv": b"4", "c.tex": b"edited"}
    assert contents(tmp_path) == kept
    for name in ("notes.tex", "c.tex"):
        with pytest.raises(InputError, match=f"{name} would be overwritten"):
            replace_files(tmp_path, {"a.csv": b"5", name: b"ours"})
        assert contents(tmp_path) == kept


def test_a_list_without_digests_covers_the_files_that_are_no_newer_than_it(tmp_path):
    for name, time in {"a.csv": 1, "b.tex": 3, ".summary-files": 2}.items():
        (tmp_path / name).write_text("a.csv\nb.tex\n../outside")
        os.utime(tmp_path / name, (time, time))
    replace_files(tmp_path, {"c.csv": b""})
    assert contents(tmp_path).keys() == {"b.tex", "c.csv"}


def test_an_infinite_value_makes_its_mean_infinite_and_its_contrasts_say_why_there_is_no_test(tmp_path):
    runs = [
        *seeds([1, 2, math.inf]),
        *seeds([1, 3, 4], {"train.lr": 1}),
        *seeds([math.inf, -math.inf], {"train.lr": 2}),
    ]
    write_summary(sweep_of(records_in(table_of(runs))), tmp_path)
    with (tmp_path / "summary.csv").open() as file:
        found = [(row["mean"], row["n"], row["marks"]) for row in csv.DictReader(file)]
    assert found == [("inf", "3", "infinite in 1 run"), (str(8 / 3), "3", ""), ("nan", "2", "infinite in 2 runs")]
    with (tmp_path / "contrasts.csv").open() as file:
        assert {(row["test"], row["p"]) for row in csv.DictReader(file)} == {("no test, since a value is infinite", "")}
    assert "infinite value cannot be drawn" in (tmp_path / "index.html").read_text()


@pytest.mark.parametrize(("held_out", "method"), [("same", "paired by participant, n=3"), ("other", "unpaired")])
def test_runs_on_the_same_held_out_people_are_paired_whatever_their_inputs(held_out, method):
    def people(inputs, digest, gain):
        scores = {f"group_{name}/likelihood": 0.1 * k + gain * k**2 for k, name in enumerate("abc")}
        given = {"data.digest": str(inputs)}
        return run(0, 0, {"env.inputs": inputs}, given, metrics=scores, held_out_digest=lambda: digest)

    (contrast,) = contrasts_of(sweep_of([people(None, "same", 0), people("cue", held_out, 0.01)]), [BY_PARTICIPANT])
    assert contrast.method.startswith(method) and ("other held-out data" in contrast.marks) is (held_out == "other")


def test_the_summary_and_the_closing_lines_say_where_noise_changes_a_verdict(tmp_path, capsys):
    label = Audited("θ\u00a0角度\x1b", "audit/x")
    verdicts = [Verdict("inherited", "both"), Verdict("inherited", "both"), Verdict("inherited")]
    runs = [run(seed, verdicts={label: verdict}) for seed, verdict in enumerate(verdicts)]
    assert for_users(table_of(runs))[f"noisy_{label.column}"].count() == 2
    write_summary(sweep_of(runs), tmp_path)
    print_verdicts(sweep_of(runs))
    said = capsys.readouterr().out
    assert "θ\u00a0角度\\x1b  3 inherited" in said
    for text in (said, *((tmp_path / name).read_text(encoding="utf-8") for name in ("index.html", "summary.csv"))):
        assert "with read-out noise, 2 inherited become both" in text


def test_the_table_gives_its_rows_back_as_they_were():
    runs = [run(0, 1.0, {"a": None, "b": [1, 2]}), run(1, state="failed"), run(2, -math.inf, {"a": 3})]
    for back, given in zip(records_in(table_of(runs)), runs, strict=True):
        assert vars(back) == vars(given) and type(back.settings.get("a")) is type(given.settings.get("a"))
    assert list(for_users(table_of(runs))[SCORE].isna()) == [False, True, False]
