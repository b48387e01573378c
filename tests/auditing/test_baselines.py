"""The matched twins, a tuned reservoir, kept parts, controls and the ceiling, each on a case with a known answer."""

import copy
from functools import partial

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn.utils import prune

import inherited_learned as il
from benchmarks.ceiling import MODELS, beside_the_filter
from benchmarks.matched import Memory, Setting
from benchmarks.planted import CREDIT, VERDICT_ONLY, built
from inherited_learned.auditing.report.text import caveats, sentence
from inherited_learned.training.loop import one_thread
from tests.auditing.cases import arrays, audit_of
from tests.auditing.in_numpy import NumpyKeeper
from tests.auditing.wired import QUICK, Keeper, TwoParts, cue_episodes, two_inputs

PROBES = VERDICT_ONLY | {"baselines": {"matched": None}}
Reservoir = partial(Memory, "tanh RNN", 32)


def delayed(lag=6, count=150, seed=0):
    inputs = np.random.default_rng(seed).standard_normal((count, 16, 3), dtype=np.float32)
    inputs[..., 1:] = 0
    inputs *= 0.3
    label = np.pad(inputs[:, :-lag, 0], [(0, 0), (lag, 0)], constant_values=np.nan)
    return il.Episodes.from_arrays(inputs, labels={"y": label})


def amplified(model, gain):
    model = copy.deepcopy(model)
    model.rnn.weight_hh_l0.data.mul_(gain)
    return model


def test_each_gate_gets_the_trained_mean_and_sd_and_keeps_its_own_pattern():
    trained, twin = built(partial(Memory, "LSTM", 8), 0), built(partial(Memory, "LSTM", 8), 1)
    trained.rnn.weight_hh_l0.data[8:16] *= 5
    trained.rnn.bias_ih_l0.data[8:16] += 2
    twin.rnn.bias_hh_l0.data.zero_()
    before = copy.deepcopy(twin)
    il.baselines.Matched().alter(twin, trained)
    for name, weight in twin.rnn.named_parameters():
        blocks = (each.get_parameter(name).detach().view(4, -1).numpy() for each in (trained.rnn, before.rnn))
        for ours, wanted, drawn in zip(weight.detach().view(4, -1).numpy(), *blocks, strict=True):
            assert (ours.mean(), ours.std()) == pytest.approx((wanted.mean(), wanted.std()), abs=1e-5)
            assert not np.allclose(ours, wanted) and (not drawn.any() or np.corrcoef(ours, drawn)[0, 1] > 0.9999)


def test_a_mask_of_zeros_stays_and_a_pruned_tensor_counts_as_it_acts():
    trained, twin = nn.Linear(6, 6), nn.Linear(6, 6)
    for each in (trained, twin):
        each.weight.data.fill_diagonal_(0)
    trained.weight.data.mul_(3)
    prune.l1_unstructured(trained, "bias", 0.5)
    il.baselines.Matched().alter(twin, trained)
    assert not twin.weight.diagonal().any()
    for name in ("weight", "bias"):
        assert getattr(twin, name).norm().item() == pytest.approx(getattr(trained, name).norm().item(), rel=1e-4)


def test_larger_weights_alone_get_the_credit_and_the_first_sentence_says_so():
    start = built(Reservoir, 0)
    report = il.audit(amplified(start, 1.6), delayed(lag=11), start=start, untrained=Reservoir, **VERDICT_ONLY)
    finding = report.findings["y"]
    assert finding.verdict in CREDIT and finding.against["matched"].verdict != "higher"
    assert "but an untrained network with weights of the trained size" in sentence(finding).split(". ")[0]
    assert "mean and SD of the trained one" in report.methods


def test_a_network_that_learned_is_higher_than_the_matched_twins_and_is_left_as_it_was():
    with one_thread():
        setting = Setting.of(0, 0)
        model = setting.trained()[-1]
    before = copy.deepcopy(model.state_dict())
    assert setting.audit("learned", model).against_matched == "higher"
    assert all(torch.equal(weight, before[name]) for name, weight in model.state_dict().items())


def test_a_statistic_that_only_follows_the_weights_size_is_the_same_in_the_matched_twins():
    wide = partial(Memory, "tanh RNN", 128)
    model = built(wide, 0)
    model.rnn.weight_ih_l0.data.mul_(4)
    size = {"size": il.Statistic(lambda states, _: states.std(axis=0).mean(), 0.02, splits=4)}
    result = il.audit(model, delayed(), untrained=wide, labels=[], statistics=size, **VERDICT_ONLY).statistics["size"]
    assert (result.verdict, result.against["matched"].verdict) == ("higher", "same")


def test_matched_twins_that_overflow_cost_only_their_own_rung():
    class Shift(nn.Module):
        def __init__(self):
            super().__init__()
            self.rnn = nn.RNN(3, 8, nonlinearity="relu", batch_first=True)

        def forward(self, x):
            return self.rnn(x)[0]

    model = built(Shift, 0)
    model.rnn.weight_hh_l0.data.zero_()[0, 1:] = 1e6  # huge, but with no loop
    report = il.audit(model, delayed(lag=1), untrained=Shift, twins=3, **VERDICT_ONLY)
    finding = report.findings["y"]
    assert "matched" not in finding.rungs and "overflow" in finding.against["matched"].reason
    assert "y/matched" not in report.metrics() and report.to_html()


def test_the_tuned_gain_is_the_best_and_is_not_chosen_by_the_held_out_labels():
    episodes, held, model = delayed(lag=11), np.arange(150) < 50, amplified(built(Reservoir, 0), 1.6)
    options = PROBES | {"untrained": Reservoir, "gains": [0.2, 1.6, 20], "held_out": held, "twins": 2}
    finding = il.audit(model, episodes, **options).findings["y"]
    assert finding.against["tuned"].chosen == ("gain ×1.6",)
    assert finding.rungs["tuned"].each == finding.rungs["gain ×1.6"].each
    assert finding.rungs["tuned"].score.value > finding.rungs["gain ×0.2"].score.value + 0.3

    # In the held-out episodes the label is now one that only the chaotic reservoir lacks.
    swapped = np.where(held[episodes.episode_index], episodes.observations[:, 0], episodes.labels["y"])
    other = il.Episodes(episodes.observations, episodes.offsets, labels={"y": swapped})
    assert il.audit(model, other, **options).findings["y"].against["tuned"].chosen == ("gain ×1.6",)


def test_for_a_statistic_the_tuned_gain_is_the_nearest():
    baselines = {"matched": None, "reservoir": il.baselines.Tuned([1, 4], twins=2)}
    options = VERDICT_ONLY | {"labels": [], "baselines": baselines, "untrained": Reservoir, "twins": 2}
    size = {"size": il.Statistic(lambda states, _: abs(states).mean(), splits=2)}
    report = il.audit(amplified(built(Reservoir, 0), 4), delayed(), statistics=size, **options)
    assert {name: each.chosen for name, each in report.statistics["size"].against.items()} == {
        "reservoir": ("reservoir, gain ×4",)
    }


def test_twins_that_keep_the_encoder_have_what_it_learned_and_no_more():
    baselines = {"embeddings": il.baselines.Kept("encoder")}
    options = QUICK | {"untrained": TwoParts, "baselines": baselines, "lesion_controls": 0}
    findings = il.audit(TwoParts(sees=1, remembers=1), two_inputs(), **options).findings
    assert {label: each.against["embeddings"].verdict for label, each in findings.items()} == {
        "old": "same",
        "new": "same",
        "past": "higher",
    }
    assert findings["new"].verdict == "learned"


def test_a_control_and_a_reference_get_contrasts_and_are_never_called_untrained():
    y, trained, twins = arrays()
    controls = [trained + noise * twin for noise, twin in zip((0.1, 1, 3), twins, strict=True)]
    report = audit_of({"y": y}, trained, twins, baselines={"other task": controls}, references={"exact": y[..., None]})
    finding = report.findings["y"]
    assert (finding.against["exact"].verdict, finding.against["other task"].verdict) == ("lower", "inconclusive")
    (remark,) = [each for each in caveats(finding, report.setup) if "other task" in each]
    assert "untrained" not in remark and "twin" not in remark and "start=" not in remark


@pytest.mark.parametrize(
    ("baselines", "words"),
    [
        ({"kept": il.baselines.Kept("encodr")}, "no weights in 'encodr'"),
        ({"tuned": il.baselines.Tuned(recurrent="J")}, "set recurrent="),
        ({"matched": [TwoParts()]}, "cannot be called 'matched'"),
        ({"ceiling": il.baselines.Ceiling}, "Give an instance"),
        ({"a": il.baselines.Ceiling(), "b": il.baselines.Ceiling(units=8)}, "one ceiling"),
    ],
)
def test_a_baseline_that_cannot_be_made_is_refused(baselines, words):
    with pytest.raises(il.InputError, match=words):
        il.audit(TwoParts(), two_inputs(), untrained=TwoParts, baselines=baselines, **QUICK)


def test_a_network_whose_weights_are_out_of_reach_has_no_matched_twins():
    model, options = NumpyKeeper.like(Keeper(memory=1.0)), QUICK | {"labels": ["cue"], "lesion_controls": 0}
    twins = [NumpyKeeper.like(Keeper()) for _ in range(3)]
    assert not il.audit(model, cue_episodes(60), untrained=twins, **options).findings["cue"].against
    with pytest.raises(il.InputError, match="Make those networks yourself"):
        il.audit(model, cue_episodes(60), untrained=twins, baselines={"matched": il.baselines.Matched()}, **options)


def test_the_ceiling_is_near_the_exact_filter_and_not_above_it():
    ours, exact = beside_the_filter(MODELS["Mess3: three sticky states"], seed=2, episodes=300, steps=20)
    assert exact - 0.05 < ours < exact + 0.005


def two_parts(count=200):
    """The label is the present input, plus the one before, plus the one after, plus noise: a quarter each."""
    rng = np.random.default_rng(0)
    x = rng.standard_normal((count, 10))
    before, after = np.roll(x, 1, axis=1), np.roll(x, -1, axis=1)
    y = x + before + after + rng.standard_normal(x.shape)
    y[:, [0, -1]] = np.nan
    twins = [np.dstack([x, rng.standard_normal(x.shape)]) for _ in range(3)]
    return il.Episodes.from_arrays(x, labels={"y": y}), np.dstack([x, before]), twins, after


@pytest.mark.parametrize(("bidirectional", "shares"), [(False, (1 / 2, 1 / 2, 0)), (True, (1 / 3, 1 / 3, 1 / 3))])
def test_the_shares_are_those_that_were_built_in(bidirectional, shares, tmp_path):
    episodes, trained, twins, _ = two_parts()
    options = VERDICT_ONLY | {"baselines": {"top": il.baselines.Ceiling(16, 150, bidirectional)}}
    with torch.inference_mode():
        report = il.audit_states(trained, twins, episodes, threads=1, **options)
    found = il.Report.load(report.save(tmp_path / "audit.json")).findings["y"].shares
    assert [each.value for each in vars(found).values()] == pytest.approx(shares, abs=0.07)
    assert report.metrics()["y/share_left"] == found.left.value and "is left." in " ".join(str(report).split())


def test_there_are_no_shares_of_a_ceiling_that_the_network_passes():
    episodes, trained, twins, after = two_parts()
    options = VERDICT_ONLY | {"baselines": {"ceiling": il.baselines.Ceiling(16, 100)}}
    report = il.audit_states(np.dstack([trained, after]), twins, episodes, **options)
    assert report.findings["y"].shares is None and "is not settled" in " ".join(str(report).split())


def test_the_ceiling_reads_ahead_if_the_layer_does_and_is_cached(tmp_path, monkeypatch):
    episodes, make = two_parts()[0], partial(nn.GRU, 1, 4, batch_first=True, bidirectional=True)
    baselines = {"ceiling": il.baselines.Ceiling(16, 150), "matched": None}
    options = VERDICT_ONLY | {"untrained": make, "twins": 2, "baselines": baselines, "cache": tmp_path}
    model = built(make, 0)
    first = il.audit(model, episodes, **options).metrics()
    assert first["y/ceiling"] == pytest.approx(0.75, abs=0.05)
    monkeypatch.setattr("inherited_learned.auditing.baselines.ceiling.fit_predictor", None)
    assert il.audit(model, episodes, **options).metrics() == first
