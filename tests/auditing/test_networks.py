"""Users' modules: capturing their states, making their twins, and lesioning them."""

import copy
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from torch import nn

import inherited_learned as il
from benchmarks import planted
from benchmarks.planted import VERDICT_ONLY, built
from inherited_learned.auditing.measures.lesions.behaviour import scoring_for
from inherited_learned.auditing.report.lesions import lesion_reading
from inherited_learned.auditing.report.records import Estimate
from inherited_learned.auditing.report.text import caveats
from inherited_learned.networks.torch.capture.examination import examine
from inherited_learned.networks.torch.capture.replayer import Replayer
from inherited_learned.networks.torch.libraries import call_plainly
from inherited_learned.networks.torch.twins.making import twins_of
from inherited_learned.networks.torch.twins.weights import TrainedWeights
from tests.auditing.cases import Attention, Leaky, Looped, Stock, sequences

EPISODES = sequences()
RECURRENT = {
    **{
        f"{kind.__name__}-{first}": partial(Stock, kind, batch_first=first, num_layers=1 + first)
        for kind in (nn.RNN, nn.GRU, nn.LSTM)
        for first in (False, True)
    },
    **{kind.__name__: partial(Looped, kind) for kind in (nn.RNNCell, nn.GRUCell, nn.LSTMCell, Leaky)},
}
OTHERS = {
    "causal": Attention,
    "acausal": partial(Attention, causal=False),
    "bidirectional": partial(Stock, bidirectional=True),
}


def rig_of(model, layer="rnn", forward=call_plainly, initial=None):
    return examine(model, EPISODES, [layer], forward, initial=None if initial is None else np.asarray(initial))[0]


def twins_for(model, untrained=None, frozen=(), layer="rnn", forward=call_plainly):
    replayer = Replayer(EPISODES, layer, forward, None, 0)
    return twins_of([model], TrainedWeights.of([model], frozen, replayer.trial), [replayer], untrained, None, 2)


def one_by_one(function):
    with torch.no_grad():
        return torch.cat(
            [function(x[None])[0] for x in torch.tensor(EPISODES.observations).split(list(EPISODES.lengths))]
        )


def quick(model, episodes=EPISODES, **options):
    return il.audit(model, episodes, **VERDICT_ONLY | {"twins": 2} | options)


@pytest.mark.parametrize("name", [*RECURRENT, *OTHERS])
def test_states_are_those_of_each_episode_alone_and_the_report_says_what_the_layer_can_do(name):
    model = built((RECURRENT | OTHERS)[name], 0).eval()
    replayer = rig_of(model)
    for lesion in (None, lambda states, _: states):
        played = replayer.trace(model, EPISODES, lesion)
        np.testing.assert_allclose(played.states, one_by_one(model.states), atol=1e-5)
        np.testing.assert_allclose(played.outputs, one_by_one(model), atol=1e-5)
    notes = " ".join(replayer.notes)
    assert replayer.propagates == (name in RECURRENT) == ("do not propagate" not in notes)
    assert ("sees the future" in notes) == (name in ("acausal", "bidirectional"))
    assert ("cell state" in notes) == ("LSTM" in name)


@pytest.mark.parametrize("name", RECURRENT | OTHERS)
def test_no_note_speaks_of_lesions_when_none_was_asked_for(name):
    model = built((RECURRENT | OTHERS)[name], 0).eval()
    (replayer,) = examine(model, EPISODES, ["rnn"], lesions=False)
    assert "lesion" not in " ".join(replayer.notes).lower()
    assert ("cell state" in " ".join(replayer.notes)) == ("LSTM" in name)


@pytest.mark.parametrize("layer", ["stock", "cell"])
def test_a_lesion_is_carried_on_as_a_plain_loop_carries_it(layer):
    stock, looped = built(partial(Stock, nn.LSTM, batch_first=False), 0), Looped(nn.LSTMCell)
    looped.load_state_dict({name.removesuffix("_l0"): value for name, value in stock.state_dict().items()})
    keep = torch.tensor([0.0, 0, 1, 1, 1, 1])

    def by_hand(x):
        h, c, states = torch.zeros(1, 6), torch.zeros(1, 6), []
        for now in x.unbind(1):
            h, c = looped.rnn(now, (h, c))
            states.append(h := h * keep)
        return looped.out(torch.stack(states, 1))

    model = stock if layer == "stock" else looped
    outputs = rig_of(model).trace(model, EPISODES, lambda states, _: states * keep.numpy()).outputs
    np.testing.assert_allclose(outputs, one_by_one(by_hand), atol=1e-6)
    assert np.abs(outputs - one_by_one(lambda x: stock.out(stock.states(x) * keep)).numpy()).max() > 1e-3


def test_the_model_and_the_generators_come_back_as_they_were():
    model = built(Looped, 0).train()
    model(torch.ones(2, 3, 3))  # leaves activity that deepcopy refuses
    model.out.requires_grad_(False)
    before = [set(vars(module)) for module in model.modules()]
    weights, activity = copy.deepcopy(model.state_dict()), model.activity
    torch_state, numpy_state = torch.get_rng_state(), np.random.get_state()[1].copy()
    first, second, other = (quick(model, replace(EPISODES, actions=None), lesion_controls=2, seed=s) for s in (0, 0, 1))
    assert first.lesions and first.to_json() == second.to_json() and first.metrics() != other.metrics()
    torch.testing.assert_close(model.state_dict(), weights, rtol=0, atol=0)
    assert [set(vars(module)) for module in model.modules()] == before and model.activity is activity
    assert all(module.training and not module._forward_hooks for module in model.modules())
    assert torch.equal(torch.get_rng_state(), torch_state) and (np.random.get_state()[1] == numpy_state).all()


def test_a_models_own_noise_is_kept_and_paired():
    model, quiet = (built(partial(Looped, Leaky, noise=noise), 0) for noise in (0.5, 0.0))
    replayer = rig_of(model)
    intact = replayer.trace(model, EPISODES).states
    assert (intact == replayer.trace(model, EPISODES, lambda states, _: states).states).all()
    assert (intact - replayer.trace(quiet, EPISODES).states).std() > 0.3


def test_bare_modules_initial_states_and_other_outputs():
    initial = np.random.default_rng(0).standard_normal((len(EPISODES), 6))
    model = built(partial(Stock, batch_first=False), 0).double()
    bare = rig_of(model.rnn, "", initial=initial)
    wrapped = rig_of(model, forward=lambda model, x, h: {"last": model(x, h[None])[:, -1]}, initial=initial)
    chosen, x = np.array([3, 1]), torch.tensor(EPISODES.select([3]).observations).double()
    some = EPISODES.select(chosen)
    expected = model.rnn(x, torch.tensor(initial[3:4]))[0].detach()
    np.testing.assert_allclose(bare.trace(model.rnn, some, initial=initial[chosen]).states[:2], expected)
    np.testing.assert_allclose(
        wrapped.trace(model, some, initial=initial[chosen]).outputs[:2], model.out(expected)[[1, 1]].detach()
    )
    assert "the states themselves" in bare.notes[0] and not bare.outputs_layout
    unused = rig_of(model, forward=lambda model, x: (x + 0 * model(x).sum(2, keepdim=True), None))
    assert "does not change the model's output" in unused.notes[0]
    assert quick(model.rnn).setup.subject == "the states of the network (GRU)"


def test_generic_twins_keep_only_what_is_frozen():
    model = built(lambda: nn.ModuleDict({"block": Attention(), "norm": nn.BatchNorm1d(6), "rnn": nn.LSTM(3, 3)}), 0)
    with torch.no_grad():
        for tensor in model.state_dict().values():
            tensor += 7
    model.block.out.requires_grad_(False)
    options = {"layer": "block.rnn", "forward": lambda model, x: model.block(x)}
    twins = twins_for(model, frozen=["block.embed"], **options)
    for name, tensor in twins.models[0]().state_dict().items():
        kept = name.startswith(("block.embed", "block.out"))
        assert torch.equal(tensor, model.state_dict()[name]) if kept else tensor.abs().max() <= 1, name
    assert "block.out.weight" in twins.notes[-1] and "generic resets" in twins.provisional
    assert twins_for(model.requires_grad_(False), **options).models[0]().block.out.weight.max() < 1


def test_a_reservoir_gets_credit_only_from_generic_resets_and_then_provisionally():
    model = built(planted.Reservoir, 0)
    numbers = planted.with_label(planted.cue, lambda rng, x: np.where(np.arange(30) >= 25, x[:, :1, 0], np.nan))
    generic, factory, step_zero = (
        planted.audited(model, numbers, 0, untrained=untrained, **options).report
        for untrained, options in ((None, {"gains": [1, 2]}), (planted.Reservoir, {}), (copy.deepcopy(model), {}))
    )
    assert generic.verdicts == {"y": "learned"} and "Provisional" in caveats(generic.findings["y"], generic.setup)[0]
    rungs = generic.findings["y"].rungs
    assert rungs["gain ×1"].each == rungs["untrained"].each[::-1][:4] != rungs["gain ×2"].each
    assert factory.verdicts["y"] in planted.NO_CREDIT and factory.findings["y"].effects.inherited.low > 0.3
    assert step_zero.verdicts == {"y": "inherited"} and "Generic resets score 0.0" in step_zero.findings["y"].notes[-1]


def test_several_seeds_and_step_zero_weights_that_no_reset_covers():
    models = [built(partial(Looped, Leaky), seed) for seed in range(3)]
    report = quick(
        models[:2], replace(EPISODES, actions=None), layer="rnn", untrained=models[2].state_dict(), lesion_controls=2
    )
    assert (report.setup.trained, report.setup.twins) == (2, 3) and {each.network for each in report.lesions} == {0, 1}
    assert len(set(report.findings["y"].rungs["trained"].each)) == 2
    twin = twins_for(models[0], models[2]).models[1]()
    assert not torch.equal(twin.rnn.J, models[2].rnn.J)
    assert torch.equal(twin.rnn.J.flatten().sort()[0], models[2].rnn.J.flatten().sort()[0])


class Integrator(nn.Module):
    """Each unit adds up its own input, and the output is the first."""

    def step(self, x, h):
        return h + x

    def forward(self, x):
        states = [torch.zeros_like(x[:, 0])]
        for now in x.unbind(1):
            states.append(self.step(now, states[-1]))
        return torch.stack(states[1:], 1)[..., 0]


@pytest.mark.parametrize("per_step", [True, False])
def test_erasing_what_is_used_harms_and_erasing_what_is_only_held_does_not(per_step):
    x = np.random.default_rng(0).standard_normal((400, 5, 24))
    episodes = il.Episodes.from_arrays(x, labels={"used": x.cumsum(1)[..., 0], "held": x.cumsum(1)[..., 1]})

    def factory():
        model = Integrator()
        model.register_buffer("unused", torch.rand(1))
        return model

    def score(outputs, episodes):
        errors = -((outputs[:, 0] - episodes.labels["used"]) ** 2)
        return errors if per_step else errors.mean()

    report = quick(factory(), episodes, layer="step", untrained=factory, score=score, lesion_controls=5)
    used, held = report.lesions[-2:]
    # The sum of t steps has variance t, so a blind output's squared error is 3 on average.
    assert used.intact == pytest.approx(0, abs=1e-6) and used.without_states == pytest.approx(-3, abs=0.6)
    assert used.change.value == pytest.approx(-3, abs=0.6) and used.remaining.value < 0.05
    assert used.control_variance_share == pytest.approx(used.variance_share, rel=0.3)
    assert lesion_reading(used, report.setup).startswith("harms more than its controls")
    dominant = replace(used, variance_share=0.9, control_variance_share=0.9, excess=Estimate(0, -1, 1))
    assert "holds most of the variance" in lesion_reading(dominant, report.setup)
    assert lesion_reading(held, report.setup) == "does no harm that matters"
    assert [finding.use.verdict for finding in report.findings.values()] == ["yes", "no"]


def context_task(count):
    """A cue, shown at every step, says which of two noisy stimuli is to be summed."""
    stimuli, cue = 0.3 * torch.randn(count, 1, 2) + torch.randn(count, 20, 2), torch.randint(2, (count, 1, 1))
    cue = cue.expand(-1, 20, 1)
    return torch.cat([stimuli, 2.0 * cue - 1], dim=2), cue[..., 0], stimuli.cumsum(1).gather(2, cue) / 20**0.5


class Decider(nn.Module):
    def __init__(self):
        super().__init__()
        self.rnn, self.out = nn.GRU(3, 32, batch_first=True), nn.Linear(32, 1)

    def forward(self, x):
        return self.out(self.rnn(x)[0])


def test_a_cue_that_the_input_restores_at_every_step_is_used():
    """Holding its direction at the mean does little harm, so an erasure cannot show that."""
    torch.manual_seed(0)
    optimizer = torch.optim.Adam((model := Decider()).parameters(), 0.01)
    for _ in range(300):
        inputs, _, answers = context_task(64)
        optimizer.zero_grad()
        nn.functional.mse_loss(model(inputs), answers).backward()
        optimizer.step()
    inputs, cue, _ = context_task(300)
    report = quick(model, il.Episodes.from_arrays(inputs, labels={"cue": cue}), swaps=True)
    assert report.findings["cue"].use.verdict == "yes"


def test_every_form_of_output_gives_the_same_likelihood():
    logits, actions = torch.randn(EPISODES.steps, 2, generator=torch.manual_seed(0)), torch.tensor(EPISODES.actions)
    expected = -nn.functional.cross_entropy(logits, actions, reduction="none") / np.log(2)
    for outputs in (logits, logits.log_softmax(1), logits.softmax(1), logits.diff(), logits.diff().sigmoid()):
        measure = scoring_for(outputs.numpy(), EPISODES, EPISODES.clock > 0, None)
        np.testing.assert_allclose(
            measure.of(outputs.numpy()), np.where(EPISODES.clock > 0, expected, np.nan), atol=1e-4
        )


MODEL = built(Stock, 0)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"layer": "gru"}, r"no layer 'gru'.* 'rnn' \(GRU\) \(batch, time, 6\), 'out' \(Linear\)"),
        ({"model": Attention()}, "Say which layer"),
        ({"model": MODEL.state_dict()}, "not a torch.nn.Module"),
        ({"model": [MODEL, Looped()]}, "not the same architecture"),
        ({"model": Looped(Leaky), "layer": "rnn"}, r"Cannot re-initialise rnn\.J"),
        ({"model": Stock(batch_first=False), "forward": lambda model, x: model.rnn(x)}, "depend on the others"),
        ({"forward": lambda model, x: model(x[..., :2])}, r"failed on a batch of shape .* \(3, 7, 3\)"),
        ({"forward": lambda model, x: MODEL(x)}, "never ran"),
        ({"forward": lambda model, x: model(x) + model(x)}, "ran 2 times"),
        ({"forward": lambda model, x: model(x + np.random.default_rng().random())}, "different states each time"),
        ({"forward": lambda model, x: model(x.log())}, "NaN or infinite in episode 0"),
        ({"untrained": MODEL.state_dict()}, "share their memory"),
        ({"untrained": Looped().state_dict()}, "do not fit"),
        ({"untrained": lambda: built(Stock, 1)}, "must not fix its own seed"),
        ({"untrained": Leaky}, "needs features, hidden"),
        ({"untrained": "weights.pt"}, "no checkpoint at weights.pt"),
        ({"frozen": ["embed"]}, "which the model lacks"),
        ({"gains": [2], "recurrent": "J"}, "No weight's name"),
        ({"score": lambda outputs, episodes: outputs, "lesion_controls": 2}, "one number for each"),
        ({"episodes": np.zeros((5, 4, 3))}, "Episodes.from_arrays"),
        ({"twins": 1}, "from 2 to"),
    ],
)
def test_bad_input_names_its_cause(change, message):
    with pytest.raises(il.InputError, match=message):
        quick(**{"model": MODEL} | change)
