"""Each case in a shortened form, and what the cases compute for themselves against an independent answer.

Tiny networks that were never trained, and simulated data, stand in for the downloads.
"""

import importlib

import numpy as np
import pytest
import torch
from scipy import stats
from scipy.spatial.distance import pdist
from transformers import BertTokenizer, DistilBertConfig, DistilBertForMaskedLM, ResNetConfig, ResNetModel

import inherited_learned as il
from tests.helpers import ROOT

pytestmark = pytest.mark.system


@pytest.fixture
def case(monkeypatch):
    monkeypatch.setenv("MPLBACKEND", "agg")
    monkeypatch.syspath_prepend(ROOT / "examples" / "casebook")
    return importlib.import_module


@pytest.fixture
def resnet(tmp_path):
    torch.manual_seed(0)
    config = ResNetConfig(embedding_size=4, hidden_sizes=[4, 4, 8, 8], depths=[1] * 4, layer_type="basic")
    ResNetModel(config).save_pretrained(tmp_path / "tiny")
    return tmp_path / "tiny"


def report_in(folder, kind=il.Report):
    assert (folder / "figure.png").exists() and (folder / "report.html").exists()
    return kind.load(folder / "report.json")


def test_the_value_task_has_the_beliefs_of_its_own_trials(case):
    episodes = case("value_task").odour_trials(40, 50, data_seed=0)
    beliefs, chances = episodes.labels["belief"][:-1], case("value_task").transitions().sum(axis=2)
    rewards, expected = episodes.observations[1:, 1], beliefs @ chances[case("value_task").REWARD]
    middle = np.median(expected[expected > 0])
    for some in (expected < middle, expected >= middle):
        assert rewards[some].sum() == pytest.approx(expected[some].sum(), rel=0.1)


def test_value_beliefs(case, tmp_path):
    case("value_beliefs").main(tmp_path, seeds=2, epochs=1, trials=3)
    result = report_in(tmp_path).statistics["R², as in the paper"]
    assert 0.3 < result.untrained < 0.5 < result.against["reservoir, gain 1.9"].untrained


def test_belief_geometry(case, tmp_path):
    _, states, beliefs = case("belief_geometry").mess3(20_000, np.random.default_rng(0))
    assert (beliefs.argmax(axis=2) == states).mean() == pytest.approx(beliefs.max(axis=2).mean(), abs=0.005)
    case("belief_geometry").main(tmp_path, seeds=1, updates=100, sequences=100)
    result = report_in(tmp_path).statistics["squared error"]
    assert result.trained < result.untrained / 1.5


def test_grokking(case, tmp_path):
    grokking, pairs = case("grokking"), np.argwhere(np.ones((53, 53)))
    wave = np.cos(2 * np.pi * 5 * pairs.sum(axis=1) / 53)
    neurons = np.column_stack([wave, wave + np.cos(2 * np.pi * 7 * pairs[:, 0] / 53), 0 * wave, pairs[:, 0] == 3])
    assert grokking.single_frequency_neurons(neurons, il.Episodes.from_samples(pairs)) == 0.25
    grokking.main(tmp_path, seeds=1, updates=5)
    assert report_in(tmp_path).statistics["accuracy"].trained < 0.1
    assert set(il.Report.load(tmp_path / "seed_0.json").verdicts.values()) == {"absent"}


def test_parts_of_speech(case, tmp_path):
    rng, tags, lines = np.random.default_rng(0), {"dog": "NOUN", "#": "SYM", "ran": "VERB", "the": "DET"}, []
    for sentence in range(150):
        lines += ["# newdoc id = a"] * (sentence % 3 == 0) + ["1-2\tcannot\t_\t_"]
        lines += [f"{at + 1}\t{word}\t_\t{tags[word]}" for at, word in enumerate(rng.choice(list(tags), 6))] + [""]
    (treebank := tmp_path / "simulated.conllu").write_text("\n".join(lines), encoding="utf-8")
    BertTokenizer().train_new_from_iterator([" ".join(tags)], 100).save_pretrained(tmp_path / "tiny")
    config = DistilBertConfig(vocab_size=100, dim=16, hidden_dim=16, n_heads=2)
    DistilBertForMaskedLM(config).save_pretrained(tmp_path / "tiny")
    case("parts_of_speech").main(tmp_path, treebank, tmp_path / "tiny")
    table = report_in(tmp_path, il.ReportGrid).to_frame().query("label == 'part of speech'")
    assert len(table) == 3 and (table["input"] > 0.9).all() and not {"learned", "both"} & set(table["verdict"])


def test_it_cortex(case, tmp_path, resnet):
    rng, is_animate = np.random.default_rng(0), np.arange(20) % 2
    rdms = [pdist(is_animate[:, None] + 0.2 * rng.normal(size=(20, 1))) for _ in range(4)]
    data = rng.integers(256, size=(20, 64, 64, 3), dtype=np.uint8), is_animate, {"people": rdms}
    case("it_cortex").main(tmp_path, lambda: data, resnet, twins=3)
    result = report_in(tmp_path).statistics["people"]
    assert result.verdict != "higher" and result.against["animate or not"].verdict == "lower"


def test_the_real_data_of_the_cases(case, real_data):
    if not (real_data.parent / "kriegeskorte2008").exists():
        pytest.skip("There is no copy of the casebook's data.")
    images, is_animate, rdms = case("it_cortex").download()
    assert images.shape == (92, 175, 175, 3) and is_animate.sum() == 48
    assert [np.shape(each) for each in rdms.values()] == [(4, 92, 92), (1, 4186)]
    read = case("parts_of_speech").read_conllu(real_data.parent / "ud_english_ewt" / "en_ewt-ud-dev.conllu")
    documents, sentences, _ = zip(*read, strict=True)
    assert (len(set(documents)), len(sentences), sum(map(len, sentences))) == (318, 2001, 25_147)


def test_number_units(case, tmp_path, resnet):
    units, rng = case("number_units"), np.random.default_rng(0)
    number, kind = np.indices((4, 3, 10)).reshape(3, -1)[:2]
    episodes = il.Episodes.from_samples(number[:, None], labels={"number": number, "set": kind})
    noise = rng.normal(size=(120, 2000))
    for signal, share in ((3 * number, 0.99**2), (0 * number, 0.01), (3 * number + 3 * kind, 0), (number * kind, 0)):
        assert units.selective_share(signal[:, None] + noise, episodes) == pytest.approx(share, abs=0.01)
    areas = [units.picture(count, "equal area", rng).sum() / 255 for count in (1, 8, 30)]
    assert stats.variation(areas) < 0.15
    units.main(tmp_path, repeats=(4, 6), numbers=(1, 4, 16), name=resnet, twins=2)
    assert all(0 <= each.trained < 1 for each in report_in(tmp_path).statistics.values())
