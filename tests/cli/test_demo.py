import pytest

from inherited_learned.cli.main import main


@pytest.mark.system
def test_the_demo_finds_one_inherited_label_and_one_learned(tmp_path, capsys):
    assert main(["demo", f"out={tmp_path / 'demo.html'}"]) == 0
    rows = {line.split()[0]: line.split()[2:] for line in capsys.readouterr().out.splitlines() if " number  " in line}
    assert (rows["current"][-2:], rows["flagged"][-2:]) == (["inherited", "yes"], ["learned", "yes"])
    assert float(rows["flagged"][1]) > 0.9
    assert "simulated" in (tmp_path / "demo.html").read_text()


def test_a_bad_option_is_refused_before_training(capsys):
    assert main(["demo", "out=report.pdf"]) != 0
    assert "Training" not in capsys.readouterr().out
