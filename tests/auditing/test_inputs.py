"""Tokens, images, dicts, samples and continuous actions, each with an answer that is wired in."""

from dataclasses import replace

import numpy as np
import psutil
import pytest
import torch
from torch import nn

import inherited_learned as il
from benchmarks.planted import VERDICT_ONLY, built
from inherited_learned.analysis.tables import Table
from inherited_learned.auditing import plan
from inherited_learned.auditing.baselines.inputs import leading_components
from inherited_learned.auditing.measures.lesions.behaviour import scoring_for
from inherited_learned.auditing.options import Options
from inherited_learned.networks.torch.capture.examination import examine

RNG = np.random.default_rng(0)
WORDS = RNG.choice(50_000, 60, replace=False)
CODES = RNG.integers(60, size=(80, 12))
KIND, SIZE = RNG.integers(3, size=60), RNG.standard_normal(60)


def scores(report, label):
    return {name: rung.score.value for name, rung in report.findings[label].rungs.items()}


def noise(episodes, count=3):
    return list(np.random.default_rng(1).standard_normal((count, episodes.steps, 3)))


def test_the_input_rungs_of_tokens_are_tables_that_ignore_the_ids_values():
    before = np.where(np.arange(12) > 0, np.roll(KIND[CODES], 1, axis=1), np.nan)
    labels = {"kind": KIND[CODES], "size": SIZE[CODES], "before": before, "sum": SIZE[CODES] + before}
    found = []
    for ids in (WORDS[CODES], CODES):
        episodes = il.Episodes.from_tokens(ids, labels=labels)
        trained, *twins = noise(episodes)
        trained[:, 0], trained[:, 1] = episodes.labels["size"], np.nan_to_num(episodes.labels["before"])
        report = il.audit_states(trained, twins, episodes, **VERDICT_ONLY | {"conditional": True, "window": 3})
        found.append({label: scores(report, label) for label in labels})
    assert min(found[0]["kind"]["input"], found[0]["size"]["input"]) > 0.97
    assert found[0]["before"]["input"] < 0.02 and min(found[0][each]["recent"] for each in ("before", "sum")) > 0.75
    assert all(found[0][label] == pytest.approx(found[1][label], abs=1e-4) for label in labels)
    gains = {label: report.findings[label].conditional["trained"].value for label in labels}
    assert gains["size"] < 0.05 and gains["before"] > 0.3  # the table already has the first
    assert "table" in " ".join(report.notes)


def test_a_table_gets_nothing_from_tokens_that_only_one_episode_has():
    label = np.arange(80) % 2
    episodes = il.Episodes.from_tokens(np.arange(80).repeat(6).reshape(80, 6), labels={"y": label})
    trained, *twins = noise(episodes)
    found = scores(il.audit_states(trained, twins, episodes, **VERDICT_ONLY | {"window": 2}), "y")
    assert found["input"] < 0.01 and found["recent"] < 0.01


def test_a_table_holds_shrunken_means():
    tokens, values = CODES.ravel(), (SIZE[CODES] + RNG.standard_normal(CODES.shape)).reshape(-1, 1)
    table = Table.of(tokens, values, 0, np.arange(80).repeat(12))
    counts, centred = np.bincount(tokens), np.bincount(tokens, values[:, 0] - values.mean())
    # The noise has the variance of the tokens' own means, so the best smoothing is 1.
    np.testing.assert_allclose(table.look_up(np.arange(61))[:, 0], [*centred / (counts + 1), 0], atol=1e-6)


def test_a_new_token_is_taken_for_a_rare_one():
    rare = np.random.default_rng(0).random(CODES.shape) < 0.3
    ids = np.where(rare, 60 + np.arange(CODES.size).reshape(CODES.shape), CODES)
    episodes = il.Episodes.from_tokens(ids, labels={"rare": rare, "size": np.where(rare, 5, SIZE[CODES])})
    trained, *twins = noise(episodes)
    report = il.audit_states(trained, twins, episodes, **VERDICT_ONLY)
    assert min(scores(report, label)["input"] for label in episodes.labels) > 0.85


class Language(nn.Module):
    def __init__(self, words=3000):
        super().__init__()
        self.embed, self.rnn, self.out = nn.Embedding(words, 4), nn.GRU(4, 5, batch_first=True), nn.Linear(5, words)

    def forward(self, ids):
        assert ids.dtype == torch.int64 and ids.ndim == 2
        return self.out(self.rnn(self.embed(ids))[0])


def test_of_a_language_models_logits_only_the_score_is_kept():
    model, ids = built(Language, 0), [row[: 2 + number % 9] for number, row in enumerate(CODES[:20])]
    episodes = il.Episodes.from_tokens(ids, labels={"kind": [KIND[row] for row in ids]})
    logs = [model(torch.tensor(row[None]))[0].log_softmax(1).detach().numpy() for row in ids]
    wanted = [
        [*each[np.arange(len(row) - 1), row[1:]] / np.log(2), np.nan] for each, row in zip(logs, ids, strict=True)
    ]

    def kept(score=None):
        (replayer,) = examine(model, episodes, [None], score=score)
        return replayer.score(replace(replayer, steps_at_once=30).trace(model, episodes).outputs, episodes)

    np.testing.assert_allclose(kept(), np.concatenate(wanted), atol=1e-4)
    own = kept(lambda outputs, episodes: outputs[:, 7] - outputs[:, 9] + episodes.clock)
    np.testing.assert_allclose(own, np.concatenate(logs)[:, [7, 9]] @ [1, -1] + episodes.clock, atol=1e-4)
    with pytest.raises(il.InputError, match="one value a step"):
        kept(lambda outputs, episodes: outputs.mean())


def test_leading_components_are_those_of_an_exact_decomposition():
    values = (RNG.standard_normal((400, 5)) * [50, 30, 20, 10, 5] @ RNG.standard_normal((5, 600))).reshape(400, 20, 30)
    found, share = leading_components(values)
    exact = np.linalg.svd((values - values.mean(axis=0)).reshape(400, -1), full_matrices=False)[0][:, :5]
    assert found.shape == (400, 5) and share == pytest.approx(1, abs=1e-4)
    np.testing.assert_allclose(np.abs(np.corrcoef(found.T, exact.T).diagonal(5)), 1, atol=1e-4)


class Agent(nn.Module):
    def __init__(self):
        super().__init__()
        self.see, self.turn, self.rnn = nn.Linear(400, 4), nn.Embedding(4, 4), nn.GRU(4, 5, batch_first=True)

    def forward(self, x):
        assert x["image"].dtype == torch.uint8 and x["image"].shape[2:] == (1, 20, 20)
        return self.rnn(self.see(x["image"].flatten(2) / 255) + self.turn(x["direction"]))[0]


def test_a_dict_with_images_reaches_the_model_and_the_input_rungs():
    place, direction = RNG.integers(4, size=(2, 40, 6))
    images = (200 * (np.arange(400) // 100 == place[..., None])).astype(np.uint8).reshape(40, 6, 1, 20, 20)
    earlier = np.where(np.arange(6) > 2, np.roll(place, 3, axis=1), np.nan)
    labels = {"place": place, "odd": direction % 2, "earlier": earlier}
    episodes = il.Episodes.from_arrays({"image": images, "direction": direction}, labels=labels)
    report = il.audit(built(Agent, 0), episodes, twins=2, **VERDICT_ONLY | {"window": 4})
    assert min(scores(report, "place")["input"], scores(report, "odd")["input"]) > 0.9
    assert scores(report, "earlier")["input"] < 0.1 < 0.7 < scores(report, "earlier")["recent"]
    assert "3 leading principal components of the 400 values of 'image', which hold 100.0%" in " ".join(report.notes)


def test_a_model_that_refuses_bytes_gets_floats_and_a_warning():
    images = RNG.integers(256, size=(10, 2, 1, 3, 3), dtype=np.uint8)
    episodes, model = il.Episodes.from_arrays(images, labels={"y": images[..., 0, 0, 0]}), nn.Conv2d(1, 2, 3)
    with pytest.warns(UserWarning, match="from 0 to 255"):
        (replayer,) = examine(model, episodes, [""])
    wanted = model(torch.tensor(images).flatten(0, 1).float()).flatten(1).detach()
    np.testing.assert_allclose(replayer.trace(model, episodes).states, wanted, atol=1e-4)


def test_a_network_with_no_time_axis():
    def make():
        return nn.Sequential(nn.Linear(20, 2), nn.BatchNorm1d(2), nn.Linear(2, 2), nn.Softmax(dim=1))

    x, model = RNG.standard_normal((400, 20)), built(make, 0)
    model[0].weight.data, model[2].weight.data = torch.eye(2, 20), torch.tensor([[-5.0, 0], [5, 0]])
    episodes = il.Episodes.from_samples(x, actions=x[:, 0] > 0, labels={"first": x[:, 0]})
    report = il.audit(model, episodes, layer="1", untrained=make, **VERDICT_ONLY | {"lesion_controls": 2})
    assert report.verdicts["first"] in ("learned", "both") and scores(report, "first")["trained"] > 0.99
    assert [each.change.high < -0.5 for each in report.lesions if each.label == "first"] == [True], report.notes
    with pytest.raises(il.InputError, match="from_samples"):
        il.audit(model, il.Episodes.from_arrays(x, labels={"first": x[:, 0]}), layer="1")


def test_continuous_actions_are_read_out_and_score_the_lesions():
    x, model = RNG.standard_normal((40, 8, 4)), nn.Sequential(nn.Linear(4, 4, bias=False), nn.Linear(4, 2, bias=False))
    model[0].weight.data, model[1].weight.data = torch.eye(4), torch.eye(2, 4)
    episodes = il.Episodes.from_arrays(x, actions=x[..., :2], labels={"used": x[..., 0], "unused": x[..., 3]})
    report = il.audit(model, episodes, layer="0", twins=2, **VERDICT_ONLY | {"lesion_controls": 2})
    harm = {each.label: each.change.value for each in report.lesions}
    assert harm["used"] == pytest.approx(-0.5, abs=0.1) and harm["unused"] == pytest.approx(0, abs=0.05)
    assert report.readout["trained"].score.value > 0.99 and "continuous actions" in report.setup.measure
    assert str(report) and report.to_csv()
    unrelated = scoring_for(x[..., 2:].reshape(-1, 2), episodes, np.ones(320, dtype=bool), None)
    assert "intact network's" in unrelated.words


@pytest.mark.parametrize(
    ("limit", "message"),
    [("MOST_STATE_VALUES", "5 units at 960 steps.*at most 10 steps"), ("MOST_CURVATURE_VALUES", "allow 2 classes")],
)
def test_what_is_too_large_is_refused_before_any_replay(limit, message, monkeypatch):
    monkeypatch.setattr(plan, limit, 50)
    model, batches = Language(60), []
    model.register_forward_pre_hook(lambda module, inputs: batches.append(len(inputs[0])))
    with pytest.raises(il.InputError, match=message):
        il.audit(model, il.Episodes.from_tokens(CODES, labels={"kind": KIND[CODES]}))
    assert max(batches) == 3


def test_twins_that_would_not_fit_in_memory_are_refused(monkeypatch):
    episodes = il.Episodes.from_tokens(CODES, labels={"kind": KIND[CODES]})
    with pytest.raises(il.InputError, match="from 2 to 10,000"):
        il.audit(Language(), episodes, twins=10_001)
    monkeypatch.setattr(psutil, "virtual_memory", lambda real=psutil.virtual_memory: real()._replace(available=10**5))
    with pytest.raises(il.InputError, match=r"1000 untrained networks need.*at most \d+, with twins="):
        il.audit(Language(), episodes, twins=1000)


def test_ids_that_are_given_as_features_are_pointed_out():
    episodes = il.Episodes.from_arrays(CODES, labels={"kind": KIND[CODES]})
    with pytest.raises(il.InputError, match="from_tokens"):
        il.audit(Language(60), episodes)
    halves = replace(episodes, observations=episodes.observations / 2)
    assert "from_tokens" in plan.Plan.of(episodes, Options()).observed.notes[0]
    assert not plan.Plan.of(halves, Options()).observed.notes


def test_the_geometry_allows_for_the_current_token():
    rng = np.random.default_rng(0)
    ids = rng.integers(4, size=(40, 10))
    trained, *twins = np.eye(4)[ids] + 0.01 * rng.standard_normal((3, 40, 10, 4))
    episodes = il.Episodes.from_tokens(ids, labels={"odd": ids % 2})
    report = il.audit_states(trained, twins, episodes, window=1, conditional=False, readout_noise=0, progress=False)
    (shape,) = report.findings["odd"].shapes["trained"]
    assert shape.rsa > 0.3
    assert shape.partial_rsa == pytest.approx(0, abs=0.1)
