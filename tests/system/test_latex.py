"""What `summary` and `tables` write, compiled by pdflatex and read back from the PDF."""

import re
import shutil
import subprocess
import unicodedata

import pytest

from inherited_learned.cli.main import main
from inherited_learned.reports.cells import Cell, Table
from inherited_learned.reports.latex_text import printable
from inherited_learned.reports.render import to_latex
from inherited_learned.reports.summary.conditions import sweep_of
from inherited_learned.reports.summary.page import write_summary
from tests.reports.summary.made_up import run

pytestmark = pytest.mark.system
LAYOUTS = ["12pt", "twocolumn"]


@pytest.fixture(autouse=True)
def _latex(needs, monkeypatch):
    needs(shutil.which("pdflatex") and shutil.which("pdftotext"), "pdflatex and pdftotext are not on the PATH")
    for module in ("reports.summary.page", "papers.pages"):  # figures take most of the time
        monkeypatch.setattr(f"inherited_learned.{module}.image_of", lambda *_: b"")


def compiled(folder, layout="12pt", pattern="*.tex"):
    """The text of a paper that inputs the tables. Nothing may stick out of its page, or lack a glyph."""
    inputs = [rf"\input{{../{path.name}}}" for path in sorted(folder.glob(pattern))]
    assert inputs
    preamble = [rf"\documentclass[{layout}]{{article}}", r"\usepackage{booktabs,graphicx}", r"\begin{document}"]
    build = folder / layout
    build.mkdir(exist_ok=True)
    (build / "paper.tex").write_text("\n".join([*preamble, *inputs, r"\end{document}"]))
    command = ["pdflatex", "-no-shell-escape", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
    for _ in range(2):  # for the references
        done = subprocess.run(command, cwd=build, capture_output=True, text=True, errors="replace")
        assert done.returncode == 0, done.stdout[-2000:]
    log = (build / "paper.log").read_text(errors="replace")
    assert not re.findall(r".*(?:Overfull|Float too large|Missing character|undefined|multiply).*", log)
    text = subprocess.check_output(["pdftotext", "-layout", build / "paper.pdf", "-"], text=True)
    return unicodedata.normalize("NFC", text)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_summary_of_sixty_conditions_with_any_labels_compiles_whole(tmp_path, layout):
    labels = ["θ phase", "Δσ² ≥ 0", "Zoë Dvořák", "中文", r"*\input{x}_5%&", "/a/long/path" * 8]
    runs = []
    for index in range(60):
        changes = {"env.note": f"{labels[index % 6]} row{index:02}x"}
        runs += [run(seed, index + seed / 7, changes, metrics={"step/λ/ρ": seed + 1 / (1 + index)}) for seed in (0, 1)]
    write_summary(sweep_of(runs), tmp_path, ["*"])
    compiled(tmp_path, layout)
    text = compiled(tmp_path, layout, "conditions.tex")
    assert sorted(re.findall(r"row(\d\d)x", text)) == [f"{index:02}" for index in range(60)]
    assert all(label in text for label in ("θ phase", "≥ 0", "Zoë Dvořák", "[U+4E2D][U+6587]", r"*\input{x}", "5%&"))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_papers_tables_compile(tmp_path, layout):
    assert main(["tables", "runs=published", f"output_dir={tmp_path}"]) == 0
    assert "[U+" not in compiled(tmp_path / "paper", layout)


def test_every_character_that_is_kept_has_a_glyph(tmp_path):
    signs = [sign for sign in [*map(chr, range(0x2300)), "θ̂", "x̄"] if "[U+" not in printable(sign)]
    assert set("αωΩéñçøßłőąþșµ±→") < set(signs)
    rows = [("".join(signs[start : start + 20]), [Cell("1")]) for start in range(0, len(signs), 20)]
    table = Table("signs", "Zoë’s ą, þ, ș, ḍ and θ̂", ["", ""], rows, ["".join(signs), "--dry-run !`"])
    (tmp_path / "signs.tex").write_text(to_latex(table), encoding="ascii")
    assert "--dry-run !" in compiled(tmp_path)


def test_a_wide_table_with_many_notes_loses_no_cell(tmp_path):
    rows = [(f"r{i}", [Cell(f"cell{i}x{j}y", changes=f"note{i}y" * (j == 0)) for j in range(30)]) for i in range(40)]
    table = Table("wide", "A_long_name" * 12, ["", *(f"c{j}" for j in range(30))], rows, ["word " * 1500])
    (tmp_path / "wide.tex").write_text(to_latex(table))
    text = compiled(tmp_path)
    assert [len(set(re.findall(pattern, text))) for pattern in (r"cell\d+x\d+y", r"note\d+y")] == [1200, 40]
    assert text.count("word") == 1500
