"""Does the network use it? Each network here is wired, so that the answer is known. All inputs are simulated."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

import inherited_learned as il
from benchmarks.use.__main__ import counts, of_wired
from benchmarks.use.cases import answers, at_step, leaky
from benchmarks.use.trained import trained_case
from benchmarks.use.wired import Wired, wired_case

SWAPS = {"twins": 2, "readout_noise": 0, "conditional": False, "window": 1, "threads": 1, "progress": False}
SWAPS |= {"lesion_controls": 0, "swaps": True}


def audited(step, read, latents, inputs, labels, /, actions=None, **options):
    def wired(seed):
        return replace(Wired.of(step, read, np.ones(latents), inputs.shape[2], np.random.default_rng(seed)), noise=0)

    episodes = il.Episodes.from_arrays(inputs, actions, labels)
    return il.audit(wired(0), episodes, untrained=wired, **SWAPS | options)


def uses(report):
    return {label: finding.use.verdict for label, finding in report.findings.items()}


def sums(weights, *, correlation=0.0, count=300, **options):
    """Three leaky sums, each of which is a label."""
    x = np.random.default_rng(0).standard_normal((count, 12, 3))
    x[..., 1] = correlation * x[..., 0] + np.sqrt(1 - correlation**2) * x[..., 1]
    labels = dict(zip("abc", np.moveaxis(leaky(x, 0.8), 2, 0), strict=True))
    return audited(lambda z, x: 0.8 * z + 0.6 * x, lambda z, x: z @ np.array(weights), 3, x, labels, **options)


def test_the_effect_is_twice_the_labels_share_of_the_outputs_variance():
    report = sums([[1.0], [0.5], [0]], count=1000)
    assert uses(report) == {"a": "yes", "b": "yes", "c": "no"}
    for label, share in (("a", 0.8), ("b", 0.2)):
        effect = report.findings[label].use.effect
        assert effect.value == pytest.approx(2 * share, rel=0.15) and effect.high - effect.low < 0.3 * effect.value


def test_the_answer_is_beyond_the_labels_that_are_held_fixed_and_names_them():
    report = sums([[1.0], [0], [0]], correlation=0.8)
    assert uses(report) == {"a": "yes", "b": "no", "c": "no"}
    assert report.uses["b"].startswith("No: the network does not use 'b'") and "beyond 'a' and 'c'" in report.uses["b"]
    assert uses(sums([[1.0], [0], [0]], correlation=0.8, labels=["b"])) == {"b": "yes"}
    unaudited = sums([[1.0], [0], [0]], correlation=0.8, labels=["b"], hold_fixed="a")
    assert uses(unaudited) == {"b": "no"} and unaudited.findings["b"].use.held_fixed == ("a",)


def test_a_use_of_what_no_probe_reads_says_that_it_is_held_in_another_form():
    x = np.random.default_rng(0).uniform(-np.pi, np.pi, (1000, 1, 1))
    labels = {"place": x[..., 0]}
    report = audited(lambda z, x: x, lambda z, x: z, 1, x**2, labels)
    assert report.findings["place"].use.verdict == "yes" and "in another form" in report.uses["place"]
    assert "another form" not in audited(lambda z, x: x, lambda z, x: z, 1, x, labels).uses["place"]


def test_a_small_sample_of_the_calibration_has_no_false_answer():
    used, unused, false_yes, false_no, right = counts(list(of_wired(2, [200])))
    assert used > 10 and unused > 10 and (false_yes, false_no) == (0, 0) and right >= 0.85 * (used + unused)


@pytest.mark.system
@pytest.mark.parametrize(
    ("task", "architecture"), [("flip-flop", "LSTM"), ("context", "GRU"), ("recall", "stacked GRU")]
)
def test_trained_networks_get_the_answers_that_changing_their_inputs_gives(task, architecture):
    rng = np.random.default_rng(2)
    case = trained_case(task, architecture, rng)
    for closed_loop in (False, True):
        used, _, false_yes, false_no, right = counts(answers(case, 600, rng, closed_loop=closed_loop))
        assert (false_yes, false_no) == (0, 0) and right >= used > 0


def test_a_trace_that_the_network_keeps_is_not_piled_up_by_the_swap():
    """`b` is gone a step after its input, but 6% as much of it as of `a` goes into a perfect sum."""
    rng = np.random.default_rng(0)
    values = rng.standard_normal((400, 2))

    def step(z, x):
        return np.column_stack([x, z[:, 2] + (z[:, 0] + 0.06 * z[:, 1]) / 40])

    labels = {"a": values[:, 0], "b": values[:, 1]}
    report = audited(step, lambda z, x: z[:, 2:], 3, values[:, None].repeat(40, axis=1), labels)
    assert uses(report) == {"a": "yes", "b": "no"}
    assert report.findings["b"].use.effect.value == pytest.approx(2 * 0.06**2, abs=0.005)


def test_a_context_is_used_though_what_it_selects_is_a_label_too():
    rng = np.random.default_rng(0)
    found = {each.label: each.use for each in answers(wired_case("context-dependent", rng), 300, rng)}
    assert {label: use.verdict for label, use in found.items()} == {"context": "yes", "cued": "yes", "uncued": "no"}
    assert found["context"].not_held == ("cued", "uncued") and found["uncued"].held_fixed == ("context", "cued")


def test_labels_that_determine_each_other_are_not_held_fixed_in_any_order():
    bits = np.random.default_rng(0).integers(2, size=(400, 3))
    labels = {"a": bits[:, 0], "b": bits[:, 1], "c": bits[:, 2], "state": bits @ [1, 2, 4]}
    for names in (list(labels), list(labels)[::-1]):
        report = audited(lambda z, x: z + x, lambda z, x: z[:, :2], 3, at_step(bits, 0, 5), labels, labels=names)
        assert uses(report) == {"a": "yes", "b": "yes", "c": "no", "state": "yes"}
        assert report.findings["c"].use.not_held == ("state",) and not report.findings["state"].use.held_fixed


@pytest.mark.parametrize(("read", "verdict"), [(slice(2), "yes"), (slice(1), "no")])
def test_a_label_of_time_alone_takes_its_values_from_other_times(read, verdict):
    x = np.dstack([np.random.default_rng(0).standard_normal((100, 12)), np.ones((100, 12))])
    labels = {"elapsed": np.tile(np.arange(12) / 4, (100, 1)), "now": x[..., 0]}
    report = audited(lambda z, x: [0, 1] * z + [1, 0.25] * x, lambda z, x: z[:, read], 2, x, labels)
    assert uses(report)["elapsed"] == verdict and "another step's value" in report.uses["elapsed"]


def test_a_code_that_survives_the_swap_as_a_product_gives_no_no():
    """The states are (a, u, a·u), of which the last is read, and u has no label."""
    x = np.random.default_rng(0).choice([-1.0, 1.0], (200, 8, 2))
    report = audited(lambda z, x: np.column_stack([x, x.prod(axis=1)]), lambda z, x: z[:, 2:], 3, x, {"a": x[..., 0]})
    assert uses(report) == {"a": "inconclusive"} and report.findings["a"].use.remaining > 0.8


def remembered(shown_again):
    """A cue at step 2 is held to step 9, which alone counts. Any cue at step 7 overwrites it."""
    cue = np.random.default_rng(0).integers(2, size=300)
    x = at_step(2.0 * cue - 1, 2, 10) + shown_again * at_step(2.0 * cue - 1, 7, 10)
    clock = np.tile(np.arange(10), (300, 1))
    wiring = (lambda z, x: np.where(x, x, z), lambda z, x: 3 * z, 1, x[..., None])
    labels = {"cue": cue, "delay": (clock >= 3) & (clock < 7), "before": clock < 2}
    return *wiring, labels, np.where(clock == 9, cue[:, None], -1)


@pytest.mark.parametrize(
    ("shown_again", "period", "verdict"),
    [(False, "delay", "yes"), (True, "delay", "no"), (False, "before", "untested")],
)
def test_a_swap_can_be_limited_to_a_period(shown_again, period, verdict):
    report = audited(*remembered(shown_again), labels=["cue"], swap_during=period)
    assert uses(report) == {"cue": verdict}
    assert verdict == "untested" or f"'cue' during '{period}'" in report.uses["cue"]


def test_a_mask_on_the_delay_does_not_hide_a_later_response():
    """The output is 0, as it should be, until the second input calls for the cue."""
    cue, clock = np.random.default_rng(0).choice([-1.0, 1.0], 300), np.tile(np.arange(10), (300, 1))
    x = np.dstack([at_step(cue, 0, 10), clock == 9])
    wanted = cue[:, None] * (clock == 9) + 0.01 * np.random.default_rng(0).standard_normal((300, 10))
    wiring = (lambda z, x: z + x[:, :1], lambda z, x: z * x[:, 1:], 1, x)
    assert uses(audited(*wiring, {"cue": cue}, wanted, mask=clock < 7)) == {"cue": "yes"}


class Relay(nn.Module):
    """The first unit holds the input, and hands it to the second a step later. The third holds one that is not read."""

    def __init__(self):
        super().__init__()
        self.rnn, self.rates = nn.RNN(2, 3, batch_first=True, bias=False), nn.Tanh()

    def forward(self, x):
        return 10 * self.rates(self.rnn(x)[0])[..., 1:2]

    def wired(self):
        self.rnn.weight_ih_l0.data = torch.tensor([[0.1, 0], [0, 0], [0, 0.1]])
        self.rnn.weight_hh_l0.data = torch.tensor([[0, 0, 0], [1.0, 0, 0], [0, 0, 0]])
        return self


def relayed():
    x = np.random.default_rng(0).standard_normal((200, 12, 2)).astype(np.float32)
    return Relay().wired(), il.Episodes.from_arrays(x, labels={"read": x[..., 0], "idle": x[..., 1]})


def test_one_layer_is_probed_and_another_swapped():
    beside = il.audit(*relayed(), layer="rates", untrained=Relay, **SWAPS)
    assert uses(beside) == {"read": "inconclusive", "idle": "no"} and "swap_layer=" in beside.uses["read"]
    within = il.audit(*relayed(), layer="rates", swap_layer="rnn", untrained=Relay, **SWAPS)
    assert uses(within) == {"read": "yes", "idle": "no"} and "in layer 'rnn'" in within.uses["read"]
    assert within.findings["read"].rungs == beside.findings["read"].rungs


def test_the_directions_steer_the_network_through_trace():
    model, episodes = relayed()
    episodes = replace(episodes, labels={"read": 100 * episodes.labels["read"] + 7})
    (direction,) = il.audit(model, episodes, untrained=Relay, **SWAPS).findings["read"].use.directions
    at_three = episodes.clock == 3

    def steer(states, rows):
        states[at_three[rows]] += 50 * direction
        return states

    intact, steered = il.trace(model, episodes), il.trace(model, episodes, steer)
    with torch.no_grad():
        own = model(torch.tensor(episodes.observations).view(200, 12, 2))
    np.testing.assert_allclose(intact.outputs, own.flatten(0, 1), atol=1e-6)
    np.testing.assert_allclose((steered.outputs - intact.outputs)[:, 0], 0.5 * (episodes.clock == 4), atol=0.1)


@pytest.mark.parametrize("edit", [lambda states, rows: None, lambda states, rows: states[:, :1], "rnn"])
def test_an_edit_that_does_not_return_the_states_is_refused(edit):
    with pytest.raises(il.InputError, match="edit"):
        il.trace(*relayed(), edit)


class Massive(nn.Module):
    """A few types of token have one huge unit, which a normalisation then divides by."""

    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(60, 64)
        self.embedding.weight.data[:5, 0] = 500

    def forward(self, ids):
        return nn.functional.normalize(self.embedding(ids), dim=-1)[..., 1:3]


def test_massive_activations_are_left_out():
    torch.manual_seed(0)
    model, ids = Massive(), np.random.default_rng(0).integers(60, size=(200, 20))
    read, idle = np.arange(60) % 2, np.arange(60) // 2 % 2 | (np.arange(60) < 5)
    model.embedding.weight.data[:, 1:4] = torch.tensor(np.column_stack([4 * read - 2, 0 * read, 4 * idle - 2])).float()
    episodes = il.Episodes.from_tokens(ids, labels={"read": read[ids], "idle": idle[ids]})
    report = il.audit(model, episodes, layer="embedding", untrained=Massive, **SWAPS)
    assert uses(report) == {"read": "yes", "idle": "no"}
    assert report.findings["idle"].use.left_out == pytest.approx(5 / 60, abs=0.02)


def test_outputs_that_vary_only_at_massive_steps_give_no_no():
    class Gated(nn.Module):
        def __init__(self):
            super().__init__()
            self.layer = nn.Linear(2, 32, bias=False)

        def forward(self, x):
            states = self.layer(x)
            return states[..., :1] * states[..., 1:2]

    model, cue = Gated(), np.random.default_rng(0).choice([-1.0, 1.0], 200)
    model.layer.weight.data = torch.eye(32, 2)
    x = np.dstack([cue[:, None].repeat(10, axis=1), at_step(np.full(200, 10.0), 9, 10)])
    report = il.audit(model, il.Episodes.from_arrays(x, labels={"cue": cue}), layer="layer", untrained=Gated, **SWAPS)
    assert uses(report) == {"cue": "inconclusive"} and "steps that could not be swapped" in report.uses["cue"]


@pytest.mark.parametrize("kind", ["classes", "numbers", "score"])
def test_a_network_no_better_than_a_constant_gets_no_yes_and_the_report_says_why(kind):
    rng = np.random.default_rng(1)
    wanted = rng.standard_normal((300, 12))
    given = {
        "classes": {"actions": (wanted > 0.5).astype(int)},
        "numbers": {"actions": wanted},
        "score": {"score": lambda outputs, episodes: 7 - (outputs[:, 0] - wanted.ravel()[: episodes.steps]) ** 2},
    }[kind]
    report = sums([[1.0], [0], [0]], **given)
    assert set(uses(report).values()) == {"untested"} and not report.skills[0].has_learned
    assert all("has not learned its task" in " ".join(form.split()) for form in (str(report), report.to_html()))
    x = np.random.default_rng(0).standard_normal((300, 12, 3))
    skilled = sums([[1.0], [0], [0]], actions=leaky(x, 0.8)[..., 0])
    assert skilled.skills[0].has_learned and uses(skilled)["a"] == "yes" and "not learned" not in str(skilled)


def test_noise_that_does_not_repeat_is_not_taken_for_an_effect():
    rng, x = np.random.default_rng(0), np.random.default_rng(1).standard_normal((100, 5, 2))
    report = audited(lambda z, x: x, lambda z, x: z[:, :1] + rng.standard_normal((len(z), 1)), 2, x, {"b": x[..., 1]})
    assert uses(report) == {"b": "untested"} and "other outputs each time" in report.uses["b"]


def test_the_verdict_is_in_every_form_of_the_report(tmp_path):
    report = sums([[1.0], [0], [0]])
    use, loaded = report.findings["a"].use, il.Report.load(report.save(tmp_path / "audit.json"))
    assert loaded.uses == report.uses and loaded.findings["a"].use.effect == use.effect
    assert json.loads(report.to_json())["findings"]["b"]["use"]["verdict"] == "no"
    row = report.to_frame().query("section == 'use' and name == 'effect' and label == 'a'").iloc[0]
    assert (row.verdict, row.value, row.low) == ("yes", use.effect.value, use.effect.low)
    assert report.metrics()["a/use_high"] == use.effect.high
    assert "Yes: the network uses" in report.to_html() and "another episode's value" in report.methods


def test_several_networks_have_a_verdict_each_and_one_together():
    model, episodes = relayed()
    other = Relay().wired()
    other.rnn.weight_hh_l0.data[1, 2] = 1
    report = il.audit([model, other], episodes, untrained=Relay, **SWAPS)
    assert uses(report) == {"read": "yes", "idle": "inconclusive"}
    assert [each.verdict for each in report.findings["idle"].use.each] == ["no", "yes"]


def as_they_come(values, weights, labels, **options):
    """The states are the inputs, and the output a weighted sum of them."""
    return audited(lambda z, x: x, lambda z, x: z @ np.array(weights), values.shape[2], values, labels, **options)


def correlated(shape):
    a, noise = np.random.default_rng(0).standard_normal((2, *shape))
    return a, 0.8 * a + 0.6 * noise


def test_a_difference_among_the_labels_does_not_let_an_unread_one_pass_for_used():
    a, b = correlated((200, 6))
    report = as_they_come(np.dstack([a, b]), [[1.0], [0]], {"a": a, "b": b, "difference": a - b})
    assert (uses(report)["a"], uses(report)["b"]) == ("yes", "inconclusive") and "hold_fixed=" in report.uses["b"]
    chosen = as_they_come(np.dstack([a, b]), [[1.0], [0]], {"a": a, "b": b, "difference": a - b}, hold_fixed={"b": "a"})
    assert uses(chosen)["b"] == "no"


@pytest.mark.parametrize("by_mask", [False, True])
def test_a_held_label_with_gaps_is_still_held(by_mask):
    a, b = correlated((200, 6))
    late = np.tile(np.arange(6) >= 3, (200, 1))
    labels = {"a": a if by_mask else np.where(late, a, np.nan), "b": b}
    report = as_they_come(np.dstack([a, b]), [[1.0], [0]], labels, mask={"a": late} if by_mask else None)
    assert uses(report) == {"a": "yes", "b": "no"} and report.findings["b"].use.left_out == (0 if by_mask else 0.5)


@pytest.mark.parametrize("count", [8, 12, 16])
def test_a_few_values_of_a_held_label_do_not_explain_the_swapped_one_away(count):
    values = np.random.default_rng(count).standard_normal((count, 2))
    report = as_they_come(values[:, None].repeat(20, axis=1), [[1.0], [0]], {"a": values[:, 0], "b": values[:, 1]})
    assert uses(report)["a"] != "no" and uses(report)["b"] != "yes"


def test_the_networks_own_choice_is_not_held_but_a_misleading_input_is():
    rng = np.random.default_rng(0)
    side = rng.choice([-1.0, 1.0], 400)
    shortcut, seen = side * rng.choice([-1, 1], 400, p=[0.15, 0.85]), side + 0.7 * rng.standard_normal(400)
    x, actions = np.column_stack([seen, shortcut])[:, None], (side > 0).astype(int)[:, None]
    own = as_they_come(x, [[50.0], [0]], {"side": side, "choice": seen > 0}, actions=actions)
    assert uses(own)["side"] == "yes" and own.findings["side"].use.not_held == ("choice",)
    misled = as_they_come(x, [[0], [2.0]], {"side": side, "shortcut": shortcut}, actions=actions)
    assert uses(misled) == {"side": "no", "shortcut": "yes"}


def test_the_right_choice_does_not_hide_the_stimuli_that_decide_it():
    rng = np.random.default_rng(0)
    stimuli, context = rng.uniform(-1, 1, (600, 2)), rng.integers(2, size=600)
    labels = {"colour": stimuli[:, 0], "motion": stimuli[:, 1], "context": context}
    labels["answer"] = stimuli[np.arange(600), context] > 0
    x = np.column_stack([stimuli, context])[:, None]
    report = audited(
        lambda z, x: x, lambda z, x: np.tanh(20 * np.where(z[:, 2:] > 0.5, z[:, 1:2], z[:, :1])), 3, x, labels
    )
    assert uses(report)["colour"] == uses(report)["motion"] == "yes"


def test_the_length_of_a_wide_vector_is_a_use_of_it():
    x = np.random.default_rng(0).standard_normal((200, 8, 6))
    step = lambda z, x: np.column_stack([x, np.linalg.norm(x, axis=1)])  # noqa: E731
    assert uses(audited(step, lambda z, x: z[:, 6:], 7, x, {"velocity": x})) == {"velocity": "yes"}


def test_in_play_a_period_that_the_states_do_not_mark_gives_no_verdict():
    """The cue is held unchanged from step 0, so no state says what time it is."""
    cue = np.random.default_rng(0).choice([-1.0, 1.0], 200)
    episodes = il.Episodes.from_arrays(at_step(cue, 0, 10)[..., None], labels={"cue": cue})

    def wired(seed):
        mixing = np.vstack([np.random.default_rng(seed).normal(size=(1, 4)), np.zeros((6, 4))])
        return Wired(lambda z, x: z + x, lambda z, x: z, mixing, np.zeros((7, 6)), 0.0)

    def evaluate(network):
        return network.trace(episodes)[1][9::10, 0] * cue > 0.5

    options = {"untrained": wired, "evaluate": evaluate, **SWAPS}
    assert uses(il.audit(wired(0), episodes, **options)) == {"cue": "yes"}
    assert uses(il.audit(wired(0), episodes, swap_during=np.arange(10) == 4, **options)) == {"cue": "inconclusive"}


def test_few_episodes_give_no_verdict():
    assert set(uses(sums([[1.0], [0], [0]], count=6)).values()) == {"inconclusive"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hold_fixed": ["d"]}, "no label 'd'"),
        ({"hold_fixed": 3}, "hold_fixed takes a list"),
        ({"hold_fixed": {"aa": []}}, "'aa', which is not audited"),
        ({"swap_during": "delay"}, "no label 'delay'"),
        ({"swap_during": np.zeros((300, 12), dtype=bool)}, "swap_during leaves no step"),
        ({"swap_during": np.ones(7, dtype=bool)}, "In swap_during"),
        ({"hold_fixed": [], "swaps": False}, "swaps=False turns off"),
        ({"swap_layer": "rnn"}, "swap_layer= is for a layer"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(il.InputError, match=message):
        sums([[1.0], [0], [0]], **options)
