"""The comparison with a network's own start, when a label is learned, and whether the network uses it."""

import copy

import numpy as np
import pytest
import torch
from torch import nn

import inherited_learned as il
from benchmarks.planted import VERDICT_ONLY, built
from inherited_learned.auditing.report.text import caveats, sentence, timing
from inherited_learned.cli.main import main
from tests.auditing.cases import Stock, arrays, audit_of, sequences


def networks(strengths, seed=0):
    """A label, and states that hold it with each strength."""
    rng = np.random.default_rng(seed)
    y = rng.standard_normal((300, 8))
    return y, [rng.standard_normal((300, 8, 3)) + np.multiply.outer(size * y, [1, 0, 0]) for size in strengths]


def test_the_start_shows_a_change_that_the_spread_between_twins_hides():
    y, (trained, start, *twins) = networks([1.0, 0.6, 0.3, 0.7, 1.0, 1.5])
    alone = audit_of({"y": y}, trained, twins).findings["y"]
    assert alone.verdict == "inconclusive" and "start=" in alone.effects.reason
    report = audit_of({"y": y}, trained, twins, start=start)
    paired = report.findings["y"]
    assert paired.verdict == "both" and paired.effects.learned.value == pytest.approx(0.5 - 0.36 / 1.36, abs=0.04)
    assert paired.against_twins == alone.effects and "own start" in sentence(paired) and "own start" in report.methods
    assert "Another initialisation might have" in " ".join(caveats(paired, report.setup))
    assert report.metrics()["y/start"] == paired.effects.inherited.value and "its own start" in report.to_html()


def test_several_networks_are_each_paired_with_their_own_start():
    y, states = networks([0.7, 1.1, 1.9, 0.5, 0.85, 1.35])
    episodes = il.Episodes.from_arrays(0 * y, labels={"y": y})
    found = il.audit_states(states[:3], None, episodes, start=states[3:], **VERDICT_ONLY).findings["y"]
    assert (found.verdict, found.against_twins.verdict) == ("both", "inconclusive")
    with pytest.raises(il.InputError, match="one start for each"):
        il.audit_states(states[:3], None, episodes, start=states[3])


def test_an_unchanged_network_is_inherited():
    model = built(Stock, 0)
    options = VERDICT_ONLY | {"readout_noise": 0.1, "twins": 2}
    found = il.audit(model, sequences(), start=copy.deepcopy(model.state_dict()), **options).findings["y"]
    assert found.verdict == found.noisy.verdict == "inherited" and not found.provisional
    assert found.effects.learned.high == found.noisy.learned.high == 0


def test_the_command_line_takes_a_start_only_by_name(tmp_path, capsys):
    y, trained, twins = arrays()
    np.savez(tmp_path / "a.npz", trained=trained, untrained=twins, before=2 * trained, start=y)
    assert main(["audit", str(tmp_path / "a.npz"), "start=before", f"out={tmp_path / 'a.csv'}"]) == 0
    assert "start: inherited" in capsys.readouterr().out


@pytest.mark.parametrize("classes", [False, True])
def test_the_stretches_are_where_training_made_a_difference(classes):
    rng = np.random.default_rng(0)
    y = rng.choice([-1.0, 1.0], (400, 12)) if classes else rng.standard_normal((400, 12))

    def held(steps):
        states = rng.standard_normal((400, 12, 3))
        states[:, steps, 0] += 2 * y[:, steps]
        return states

    report = audit_of({"y": y}, held(np.r_[0:2, 4:12]), [held(np.r_[0:4]) for _ in range(6)])
    found = report.findings["y"]
    assert [(each.change, each.first, each.last) for each in found.stretches] == [("reduced", 2, 3), ("learned", 4, 11)]
    assert "raised the score at steps 4 to 11" in timing(found, report.setup) and "At other steps" in timing(
        found, report.setup
    )
    best, (low, high) = 0.913 if classes else 0.8, np.transpose(found.rungs["trained"].band)
    assert ((low < best) & (best < high))[4:].sum() >= 7 and (high - low).max() < 0.25


def test_looking_at_many_times_finds_no_stretch_by_chance():
    rng, found = np.random.default_rng(0), 0
    for _ in range(20):
        y = rng.standard_normal((40, 24))
        trained, start = rng.standard_normal((2, 40, 24, 1)) + y[..., None]
        result = audit_of({"y": y}, trained, None, start=start).findings["y"]
        found += bool(result.stretches)
    assert found <= 2 and max(abs(gain.value) for gain in result.gain_over_time) > 0.2


class Wired(nn.Module):
    """The states are the inputs, scaled and mixed. The output reads the first two inputs back."""

    def __init__(self, sizes=(8.0, 1.0, 1.0, 1.0, 1.0)):
        super().__init__()
        self.mix, self.out = nn.Linear(5, 5, bias=False), nn.Linear(5, 1, bias=False)
        self.mix.weight.data = torch.linalg.qr(torch.randn(5, 5))[0] * torch.tensor(sizes)
        self.out.weight.data = torch.tensor([[1.0, 0.6, 0, 0, 0]]) @ self.mix.weight.data.inverse()

    def forward(self, x):
        return self.out(self.mix(x))


def test_one_sentence_says_whether_each_label_is_used():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((100, 6, 5))
    labels = {"large": x[..., 0], "spare": x[..., 2], "noise": rng.standard_normal((100, 6))}
    episodes, options = il.Episodes.from_arrays(x, labels=labels), VERDICT_ONLY | {"lesion_controls": 4, "twins": 2}
    report = il.audit(built(Wired, 0), episodes, layer="mix", untrained=Wired, **options)
    assert {label: answer.partition(":")[0] for label, answer in report.uses.items()} == {
        "large": "Yes",
        "spare": "No",
        "noise": "Not tested",
    }
    assert "Yes: the network uses" in report.to_html() and "Yes: the network uses" in str(report)
    unrelated = rng.standard_normal(600)
    options["score"] = lambda outputs, held: -((outputs[:, 0] - unrelated[: held.steps]) ** 2)
    unskilled = il.audit(built(Wired, 0), episodes, layer="mix", untrained=Wired, **options)
    assert "has not learned its task" in unskilled.uses["large"]
    y, trained, twins = arrays()
    assert "no swaps were made" in audit_of({"y": y}, trained, twins).uses["y"]
