"""A baseline and a measure from outside the package, and the parts of an audit that are public."""

import copy
import json
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.special import softmax
from sklearn.neural_network import MLPRegressor
from torch import nn

import inherited_learned as il
from tests.auditing.wired import QUICK, Keeper, TwoParts, cue_episodes, two_inputs

PROBES = {name: value for name, value in QUICK.items() if name != "twins"}


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


class WithoutRecurrence(il.Baseline):
    """Each trained network, with its recurrent weights set to zero."""

    def networks(self, trained, episodes):
        copies = copy.deepcopy(trained)
        for each in copies:
            each.rnn.weight_hh_l0.detach().zero_()
        return copies


class MLPProbe(il.Measure):
    """The held-out R² of a label, from a network with one hidden layer."""

    smallest_effect = 0.05

    def __init__(self, label):
        self.label = label

    def read(self, traced):
        states, values = traced.states / traced.states.std(), traced.episodes.labels[self.label]
        errors, at_chance, units = [], [], []
        for train, test in traced.split.folds(np.isfinite(values)):
            probe = MLPRegressor(hidden_layer_sizes=16, solver="lbfgs", max_iter=60, random_state=0)
            probe.fit(states[train], values[train])
            errors += list((probe.predict(states[test]) - values[test]) ** 2)
            at_chance += list((values[train].mean() - values[test]) ** 2)
            units += list(traced.split.unit[test])
        return il.Reading.of_ratio(np.subtract(at_chance, errors), at_chance, units)


@pytest.fixture(scope="module")
def extended():
    """Only the trained recurrence holds the last input, and no linear probe can read its square."""
    torch.manual_seed(0)
    episodes = two_inputs()
    episodes.labels["square"] = episodes.labels["past"] ** 2
    baselines = {"no <memory>": WithoutRecurrence(paired=True), "others": TwoParts}
    options = {"labels": ["old", "past", "square"], "baselines": baselines, "measures": {"mlp": MLPProbe("square")}}
    with pytest.warns(match="lbfgs"):
        return il.audit(TwoParts(remembers=1), episodes, untrained=TwoParts, **options, **QUICK)


def test_a_baseline_and_a_measure_give_their_verdicts(extended):
    against = {label: finding.against["no <memory>"].verdict for label, finding in extended.findings.items()}
    assert (against["old"], against["past"]) == ("same", "higher")
    assert len(extended.findings["past"].rungs["others"].each) == 3
    mlp = extended.measures["mlp"]
    assert extended.findings["square"].rungs["trained"].score.value < 0.05 and mlp.trained > 0.8
    assert (mlp.verdict, mlp.against["no <memory>"].verdict, mlp.against["others"].verdict) == ("higher",) * 3


def test_both_are_in_the_frame_the_json_and_the_page(extended):
    frame = extended.to_frame().set_index(["label", "section", "name"])["value"]
    mlp, past = extended.measures["mlp"], extended.findings["past"]
    assert frame["past", "against", "no <memory>"] == past.against["no <memory>"].difference
    assert frame["past", "score", "others"] == past.rungs["others"].score.value
    assert frame["mlp", "measure", "trained"] == mlp.trained == extended.metrics()["measure/mlp/trained"]
    content = json.loads(extended.to_json())
    assert content["findings"]["past"]["against"]["no <memory>"]["verdict"] == "higher"
    assert content["measures"]["mlp"]["against"]["others"]["difference"] == mlp.against["others"].difference
    page = extended.to_html()
    assert "no &lt;memory&gt;" in page and "<memory>" not in page and ">mlp<" in page
    assert "Measure mlp: higher" in str(extended) and "'mlp'" in extended.methods and "'others'" in extended.methods


def test_a_saved_report_opens_whole(extended, tmp_path):
    loaded = il.Report.load(extended.save(tmp_path / "audit.json"))
    assert loaded.to_frame().equals(extended.to_frame())
    assert (loaded.to_json(), loaded.to_html(), str(loaded)) == (extended.to_json(), extended.to_html(), str(extended))


def test_the_released_json_opens():
    for path in (Path(__file__).parents[1] / "formats" / "audits").glob("*.json"):
        stored = json.loads(path.read_bytes())
        if "reports" in stored:
            assert len(il.ReportGrid.load(path).verdicts) == 4
        else:
            report = il.Report.load(path)
            assert report.verdicts == stored["verdicts"]
            for label, old in stored["uses"].items():
                assert report.uses[label].startswith("Not tested") and report.uses[label].endswith(old)
            assert "(method 1," in report.methods


@pytest.mark.parametrize("text", ["", "[1]", '{"findings": {}}', '{"setup": {"title": 3}}'])
def test_a_file_that_is_no_report_is_refused(text, tmp_path):
    (tmp_path / "a.json").write_text(text)
    with pytest.raises(il.InputError, match="not a whole report"):
        il.Report.load(tmp_path / "a.json")


class Mean(il.Measure):
    def __init__(self, units):
        self.units = units

    def read(self, traced):
        return il.Reading.of_ratio(traced.states[:, 0], 1, self.units(traced))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"measures": {"m": lambda traced: 1}}, "subclass of il.Measure"),
        ({"measures": {"m": Mean(lambda traced: np.arange(traced.episodes.steps))}}, "not independent"),
        ({"baselines": {"input": [TwoParts()]}}, "cannot be called 'input'"),
        ({"baselines": {"b": il.Baseline([TwoParts(), TwoParts()], paired=True)}}, "one for each"),
        ({"twin": 3}, "Did you mean twins"),
        ({"forwards": None}, "Did you mean forward"),
        ({"smallest_efect": 0.1}, "Did you mean smallest_effect"),
        ({"alpha": "0.05"}, "alpha must be a number between 0 and 0.5, not '0.05'"),
        ({"split_by": "mouse"}, "'episode' or 'group', not 'mouse'"),
        ({"checkpoints": {}}, "audit_many"),
    ],
)
def test_a_bad_option_names_its_cause(options, cause):
    with pytest.raises(il.InputError, match=cause):
        il.audit(TwoParts(), two_inputs(), untrained=TwoParts, **QUICK | options)


def test_states_and_twins_rebuild_the_audit():
    model, episodes = Keeper(memory=1.0), cue_episodes(60)
    by_hand = model(torch.from_numpy(episodes.observations).view(60, 4, 6))[0].flatten(0, 1).detach()
    np.testing.assert_allclose(il.states(model, episodes), by_hand, atol=1e-6)
    twins = [il.states(twin, episodes) for twin in il.twins(model, 3, untrained=Keeper)]
    from_parts = il.audit_states(il.states(model, episodes), twins, episodes, **PROBES)
    whole = il.audit(model, episodes, untrained=Keeper, lesion_controls=0, baselines={"matched": None}, **QUICK)
    assert from_parts.metrics() == whole.metrics()


def test_the_probes_weights_give_its_predictions_in_the_users_units():
    rng = np.random.default_rng(0)
    states = 1e3 + 50 * rng.normal(size=(80, 6, 3))
    labels = {"place": 7 + states[..., :2] * [2, -0.1], "side": np.where(states[..., 2] > 1e3, "right", "left")}
    episodes, states = il.Episodes.from_arrays(rng.normal(size=(80, 6, 1)), labels=labels), states.reshape(-1, 3)
    report = il.audit_states(states, [rng.normal(size=(480, 3)) for _ in range(2)], episodes, **PROBES)
    (place,), (side,) = report.findings["place"].probes, report.findings["side"].probes
    np.testing.assert_allclose(place.weights, [[[2, 0], [0, -0.1], [0, 0]]] * 2, atol=0.02)
    error = place.predictions - episodes.labels["place"][place.steps]
    assert (np.median(abs(error), axis=0) < [1, 0.05]).all()
    logits = np.einsum("su,suc->sc", states[side.steps], side.weights[side.folds]) + side.intercepts[side.folds]
    assert np.array_equal(softmax(logits, axis=1).argmax(axis=1), side.predictions)
    right = np.array(report.findings["side"].classes)[side.predictions] == episodes.labels["side"][side.steps]
    assert right.mean() == report.findings["side"].rungs["trained"].accuracy > 0.95


def test_a_dict_of_layers_gives_a_grid(tmp_path):
    episodes, layers = two_inputs(), ("encoder", "rnn")
    trained, *twins = (
        {layer: il.states(model, episodes, layer=layer) for layer in layers}
        for model in (TwoParts(remembers=1), TwoParts(), TwoParts(), TwoParts())
    )
    grid = il.audit_states(trained, twins, episodes, labels=["past"], **PROBES)
    assert grid.verdicts == {("encoder", "trained", "past"): "absent", ("rnn", "trained", "past"): "learned"}
    by_layer = {layer: [each[layer] for each in twins] for layer in layers}
    assert il.audit_states(trained, by_layer, episodes, labels=["past"], **PROBES).to_json() == grid.to_json()
    further = il.audit_states(trained, twins, episodes, labels=["past"], baselines={"same": [trained]}, **PROBES)
    assert further.finding("rnn", "trained", "past").against["same"].difference == 0
    assert il.ReportGrid.load(grid.save(tmp_path / "grid.json")).to_html() == grid.to_html()
    with pytest.raises(il.InputError, match="Layer 'rnn': untrained lacks"):
        il.audit_states(trained, {"encoder": by_layer["encoder"]}, episodes, **PROBES)


class Noisy(nn.Module):
    """Its noise, which it draws only in training mode, drowns a faint input. It also has dropout."""

    def __init__(self, gain=1e-3, noise=0.1):
        super().__init__()
        self.noise = noise
        self.gain, self.out = nn.Parameter(gain * (1 + 0.1 * torch.rand(2))), nn.Identity()

    def forward(self, x):
        x = nn.functional.dropout(self.gain * x, 0.9, self.training)
        return self.out(x + self.noise * torch.randn_like(x) if self.training else x)


def test_a_module_runs_with_the_noise_that_it_was_trained_with():
    options = {"layer": "out", "untrained": Noisy, "labels": ["old"], "lesion_controls": 0, **QUICK}
    report, quiet = (il.audit(Noisy(1.0), two_inputs(), noise=noise, **options) for noise in (True, False))
    assert (report.verdicts["old"], quiet.verdicts["old"]) == ("learned", "inherited")
    assert report.findings["old"].rungs["trained"].score.value > 0.95  # which dropout would not allow
    assert "its own noise" in report.methods and "its own noise" not in quiet.methods
    assert il.audit(Noisy(noise=0), two_inputs(), **options).verdicts["old"] == "inherited"


def test_a_baseline_of_one_network_is_not_beaten_by_the_luck_of_its_draw():
    rng, episodes = np.random.default_rng(0), two_inputs()
    verdicts = []
    for _ in range(10):
        trained, other, *twins = rng.normal(size=(8, 1, 1)) + 0.1 * rng.normal(size=(8, episodes.steps, 2))
        options = {"labels": [], "baselines": {"one": [other]}, "measures": {"m": Mean(lambda each: each.split.unit)}}
        verdicts.append(il.audit_states(trained, twins, episodes, **options).measures["m"].against["one"].verdict)
    assert verdicts.count("inconclusive") >= 8
