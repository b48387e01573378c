"""Events, cross-temporal decoding, labels on words and sentences, and probes of one's own. All data are simulated."""

import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import inherited_learned as il

QUICK = {"progress": False, "conditional": False, "readout_noise": 0}
RNG = np.random.default_rng(0)


def noise(*shape):
    return [RNG.normal(size=shape) for _ in range(3)]


def test_probes_for_single_times_show_a_code_that_turns(tmp_path):
    cue, angle = RNG.normal(size=(400, 1)), np.arange(8) * np.pi / 4
    turning = np.dstack([cue * np.cos(angle), cue * np.sin(angle)]) + 9 * np.arange(8)[:, None]
    steady = [np.dstack([cue + 0 * angle, each]) + 9 * np.arange(8)[:, None] for each in noise(400, 8)]
    episodes = il.Episodes.from_arrays(np.zeros((400, 8, 1)), labels={"cue": cue[:, 0], "sign": cue[:, 0] > 0})
    report = il.audit_states(turning, steady, episodes, across_time=True, **QUICK)
    report = il.Report.load(report.save(tmp_path / "audit.json"))
    found, cosine = report.findings["cue"], np.cos(angle[:, None] - angle)
    np.testing.assert_allclose(found.across_time.scores["trained"], (1 - (1 - cosine) ** 2).clip(min=0), atol=0.07)
    assert found.across_time.scores["untrained"].min() > 0.95 and found.rungs["trained"].score.value < 0.3
    assert "code changes over time" in " ".join(str(report).split())
    accuracy = report.findings["sign"].across_time.accuracy["trained"]
    assert accuracy[0, 0] > 0.95 and accuracy[0, 4] < 0.15


def test_a_steady_code_stays_steady_while_other_units_wake_up():
    cue = RNG.normal(size=(400, 1, 1))
    states = [
        np.dstack([cue + 0.3 * each[..., :1], each[..., 1:] * np.logspace(-1.3, 0, 5)[:, None]])
        for each in noise(400, 5, 9)
    ]
    episodes = il.Episodes.from_arrays(np.zeros((400, 5, 1)), labels={"cue": cue.ravel()})
    found = il.audit_states(states[0], states[1:], episodes, across_time=True, **QUICK).findings
    scores = np.array(list(found["cue"].across_time.scores.values()))
    assert scores.diagonal(0, 1, 2) == pytest.approx(1 / (1 + 0.3**2), abs=0.04) and scores.min() > 0.75


@pytest.mark.parametrize("form", ["number", "pulse", "from then on"])
def test_aligned_to_its_event_a_brief_code_is_found_and_told_in_the_users_units(form):
    go, y = RNG.integers(2, 9, 600), RNG.normal(size=600)
    since = np.arange(14) - go[:, None]
    trained = RNG.normal(size=(600, 14, 2)) / 3
    trained[..., 0] += y[:, None] * ((since == 2) | (since == 3))
    event = {"number": go, "pulse": since == 0, "from then on": since >= 0}[form]
    episodes = il.Episodes.from_arrays(np.zeros((600, 14, 1)), labels={"y": y, "go": event})
    time = il.Timeline(50, "ms", align="go", periods={"$delay$": (0, 200)})
    report = il.audit_states(trained, noise(600, 14, 2), episodes, time=time, **QUICK)
    assert list(report.findings) == ["y"] and [(each.first, each.last) for each in report.findings["y"].stretches] == [
        (2, 3)
    ]
    assert "100 to 150 ms from 'go'" in " ".join(str(report).split())
    axes = report.plot("y", "time", ax=new_axes())
    curve = max(axes.lines[:-1], key=lambda line: np.nanmax(line.get_ydata()))
    assert axes.get_xlabel() == "time from go (ms)" and curve.get_xdata()[np.argmax(curve.get_ydata())] in (100, 150)
    assert [text.get_text() for text in axes.texts] == ["$delay$"]


def new_axes():
    from matplotlib.figure import Figure

    return Figure().subplots()


def test_an_episode_with_no_event_is_refused():
    episodes = il.Episodes.from_arrays(np.zeros((3, 2, 1)), labels={"go": [[0, 1], [0, 0], [1, 0]], "y": [1, 2, 3]})
    with pytest.raises(il.InputError, match="Episode 1 has no event"):
        il.Timeline(align="go").steps(episodes)


@pytest.fixture(scope="module", params=["word pieces", "bytes"])
def tokenizer(request):
    from tokenizers import Tokenizer, models, pre_tokenizers, processors, trainers
    from transformers import PreTrainedTokenizerFast

    if request.param == "bytes":
        made = Tokenizer(models.BPE())
        made.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        made.train_from_iterator(
            ["the cat walk"], trainers.BpeTrainer(initial_alphabet=pre_tokenizers.ByteLevel.alphabet())
        )
    else:
        pieces = ["[UNK]", "[CLS]", "[SEP]", "the", "cat", "##s", "walk", "##ed", "'", "t", "don"]
        made = Tokenizer(models.WordPiece({piece: at for at, piece in enumerate(pieces)}, unk_token="[UNK]"))
        made.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
        made.post_processor = processors.BertProcessing(("[SEP]", 2), ("[CLS]", 1))
    return PreTrainedTokenizerFast(tokenizer_object=made)


def test_a_words_label_goes_to_its_own_tokens(tokenizer):
    sentences = [["the", "cats", "walked"], ["don't", "é", "walk"]]
    labels = {"word": sentences, "place": [[0, 1, 2]] * 2, "mood": ["calm", "stern"]}
    last, first, every = (
        il.Episodes.from_words(sentences, tokenizer, labels, piece=each) for each in ("last", "first", "all")
    )
    words = [word for sentence in sentences for word in sentence]
    for episodes in (last, first):
        assert [word for word in episodes.labels["word"] if word] == words
        assert episodes.labels["place"][episodes.labels["word"] != ""].tolist() == [0, 1, 2] * 2
    for word in set(words) - {"é"}:
        rows = np.flatnonzero(every.labels["word"] == word)
        pieces = tokenizer.convert_ids_to_tokens(every.observations[rows].tolist())
        assert "".join(pieces).replace("##", "").removeprefix("Ġ") == word
        assert first.labels["word"][rows[0]] == last.labels["word"][rows[-1]] == word
    assert set(last.select([1]).labels["mood"]) == {"stern"}
    with pytest.raises(il.InputError, match="2 values for sentence 0, which has 3 words"):
        il.Episodes.from_words(sentences, tokenizer, {"tag": [[1, 2], [1, 2, 3]]})
    with pytest.raises(il.InputError, match="list of one or more words"):
        il.Episodes.from_words(["the cat"], tokenizer)


def test_the_control_task_gives_each_word_one_tag_with_the_real_frequencies():
    words = RNG.integers(3000, size=(400, 20)).astype(str).tolist()
    tags = RNG.choice(["noun", "verb"], (400, 20), p=[0.8, 0.2])
    control = np.array(il.control_task(words, tags))
    assert len(set(zip(np.ravel(words), control.ravel(), strict=True))) == len(np.unique(words))
    assert (control == "noun").mean() == pytest.approx(0.8, abs=0.03)
    assert (control == tags).mean() == pytest.approx(0.68, abs=0.03)
    assert il.control_task(words, tags, 1) != control.tolist()
    assert il.control_task([["a", "b"]], [["x", None]]) == [["x", None]]


def test_a_sentence_is_read_from_the_mean_the_first_or_the_last_token_beside_its_bag_of_words():
    ids = [RNG.integers(12, size=length) for length in RNG.integers(4, 9, 500)]
    labels = {"has 0": [0 in each for each in ids], "first": [each[0] < 6 for each in ids]}
    labels |= {"last": [[None] * (len(each) - 1) + [each[-1] < 6] for each in ids], "long": [len(x) > 5 for x in ids]}
    episodes = il.Episodes.from_tokens(ids, labels=labels)
    trained, twins = np.eye(12)[np.concatenate(ids)], noise(episodes.steps, 3)
    for pool, read in (("mean", "has 0"), ("first", "first"), ("last", "last")):
        report = il.audit_states(trained, twins, episodes, pool=pool, progress=False)
        scores = {name: each.rungs["trained"].score.value for name, each in report.findings.items()}
        assert scores.pop(read) > 0.85 and max(scores.values()) < 0.3 and report.findings[read].steps == 500
        rungs = {name: each.rungs for name, each in report.findings.items()}
        assert rungs["has 0"]["input"].score.value > 0.85 > 0.3 > rungs["first"]["input"].score.value
        assert rungs["long"]["clock"].score.value > 0.85 and "recent" not in rungs["long"]
        assert "bag of words" in report.methods and not report.findings[read].ceiling
    with pytest.raises(il.InputError, match="changes within episode 0"):
        il.audit_states(trained, twins, il.Episodes.from_tokens(ids, labels={"id": ids}), pool="mean")


def test_pooling_a_modules_states_is_pooling_them_by_hand_and_no_cache_confuses_the_two(tmp_path):
    def make():
        return torch.nn.GRU(2, 6, batch_first=True)

    x, model, twins = torch.randn(120, 6, 2), make(), [make(), make()]
    episodes = il.Episodes.from_arrays(x, labels={"sum": x[..., 0].sum(1)})
    options = {"untrained": twins, "twins": 2, "cache": tmp_path, "lesion_controls": 0} | QUICK
    last, mean = (il.audit(model, episodes, pool=pool, **options).findings["sum"] for pool in ("last", "mean"))
    pooled = [each(x)[0].mean(1).detach() for each in (model, *twins)]
    samples = il.Episodes.from_samples(x.mean(1), labels={"sum": x[..., 0].sum(1)})
    by_hand = il.audit_states(pooled[0], pooled[1:], samples, **QUICK).findings["sum"]
    for rung in ("trained", "input"):
        assert mean.rungs[rung].score.value == pytest.approx(by_hand.rungs[rung].score.value, abs=2e-3)
    assert abs(last.rungs["trained"].score.value - mean.rungs["trained"].score.value) > 0.01
    assert mean.use.verdict == "untested" and "mean of the states" in mean.use.reason


STATES = RNG.normal(size=(600, 2))
SAMPLES = il.Episodes.from_samples(
    RNG.normal(size=(600, 1)),
    labels={
        "xor": STATES.prod(axis=1) > 0,
        "radius": np.hypot(*STATES.T),
        "side": STATES[:, 0] + RNG.normal(size=600) > 0,
    },
)


def test_an_estimator_reads_what_a_line_cannot_and_its_scale_and_overconfidence_do_not_count(tmp_path):
    def audited(probe, scale=1):
        return il.audit_states(scale * STATES, noise(600, 2), SAMPLES, probe=probe, cache=tmp_path, **QUICK)

    linear, own = audited(None), audited({"xor": KNeighborsClassifier(), "radius": KNeighborsRegressor()})
    assert linear.verdicts["xor"] == "absent" and (own.verdicts["xor"], own.verdicts["radius"]) == (
        "learned",
        "learned",
    )
    assert "KNeighborsRegressor()" in own.methods and not own.findings["xor"].probes and own.findings["side"].probes
    wanted = linear.findings["side"].rungs["trained"].score.value
    for probe in (LogisticRegression(), LinearSVC()):
        found = audited({"side": probe}, 1e-4).findings["side"]
        assert found.rungs["trained"].score.value == pytest.approx(wanted, abs=0.03) and not found.allowed_for_few_rows
    assert audited({"side": DecisionTreeClassifier()}).findings["side"].rungs["trained"].score.value > 0.03


@pytest.mark.parametrize(
    ("probe", "named"), [(Ridge(), "needs a classifier"), (Ridge, "an instance"), ({"xr": Ridge()}, "Did you mean")]
)
def test_an_estimator_that_does_not_suit_is_refused(probe, named):
    with pytest.raises(il.InputError, match=named):
        il.audit_states(STATES, [STATES], SAMPLES, probe=probe)
