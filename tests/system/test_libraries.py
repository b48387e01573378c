"""Models of Hugging Face and Stable-Baselines3, with no glue: each is read as its own library reads it."""

import re
import runpy

import gymnasium as gym
import numpy as np
import pytest
import sb3_contrib
import stable_baselines3 as sb3
import torch
import transformers as hf
from minigrid.wrappers import ImgObsWrapper, RGBImgPartialObsWrapper

import inherited_learned as il
from benchmarks.planted import CREDIT, built
from inherited_learned.networks.torch.capture.examination import examine
from inherited_learned.networks.torch.capture.replayer import joint_trial, replay_layers
from inherited_learned.networks.torch.copying import copy_of
from inherited_learned.networks.torch.twins.making import twins_of
from inherited_learned.networks.torch.twins.weights import TrainedWeights
from tests.helpers import ROOT

pytestmark = pytest.mark.system
IDS = [np.random.default_rng(each).integers(3, 100, size=4 + each % 5) for each in range(10)]
TOKENS = il.Episodes.from_tokens(IDS, labels={"odd": [ids % 2 for ids in IDS]})
SIZES = {"vocab_size": 100, "hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
T5 = {"vocab_size": 100, "d_model": 16, "d_kv": 8, "d_ff": 8, "num_layers": 2, "num_heads": 2}


def gpt2():
    return hf.GPT2LMHeadModel(hf.GPT2Config(**SIZES, n_positions=8))


def examined(model, episodes, *layers):
    """The replayers, and two twins."""
    copy = copy_of(model)
    replayers = examine(copy, episodes, layers)
    weights = TrainedWeights.of([model], (), joint_trial(replayers))
    return replayers, twins_of([copy], weights, replayers, None, None, 2)


@pytest.mark.parametrize(
    ("make", "block", "attention", "projection"),
    [
        (gpt2, "transformer.h.0", "attn", "attn.c_proj"),
        (
            lambda: hf.LlamaModel(hf.LlamaConfig(**SIZES, intermediate_size=8)),
            "layers.0",
            "self_attn",
            "self_attn.o_proj",
        ),
        (lambda: hf.BertModel(hf.BertConfig(**SIZES)), "encoder.layer.0", "attention", "attention.output.dense"),
        (lambda: hf.T5Model(hf.T5Config(**T5)), "encoder.block.0", "layer.0", "layer.0.SelfAttention.o"),
    ],
)
def test_a_block_and_a_head_are_those_of_unpadded_calls(make, block, attention, projection):
    model, mixed = built(make, 0).eval(), []
    replayers, _ = examined(model, TOKENS, block, f"{block}.{attention}:head1")
    states, head = replay_layers(replayers, model)
    model.get_submodule(f"{block}.{projection}").register_forward_pre_hook(lambda _, given: mixed.append(given[0][0]))
    call = model.encoder if isinstance(model, hf.T5Model) else model
    wanted = [call(torch.tensor(ids[None]), output_hidden_states=True).hidden_states[1][0] for ids in IDS]
    np.testing.assert_allclose(states, torch.cat(wanted).detach(), atol=1e-4)
    np.testing.assert_allclose(head, torch.cat(mixed)[:, 8:].detach(), atol=1e-4)


def test_twins_have_the_initialisation_of_the_config_and_lesions_the_models_own_loss():
    model = built(gpt2, 0).eval()
    for weights in model.parameters():
        weights.data += 0.3 * torch.randn(weights.shape, generator=torch.Generator().manual_seed(weights.numel()))
    (replayer,), twins = examined(model, TOKENS, "transformer.h.1")
    assert not twins.provisional and "config" in twins.origin
    for twin in (build() for build in twins.models):  # a generic reset of an embedding has an SD of 1
        assert twin.lm_head.weight is twin.transformer.wte.weight and not twin.training
        assert twin.lm_head.weight.std().item() == pytest.approx(model.config.initializer_range, rel=0.1)
    ids = torch.tensor(IDS[4][None])
    bits = replayer.score(replayer.trace(model, TOKENS.select([4])).outputs, TOKENS.select([4]))
    assert np.nanmean(bits) == pytest.approx(-model(ids, labels=ids).loss.item() / np.log(2), abs=1e-4)


def test_the_class_token_of_a_vision_transformer():
    model = built(lambda: hf.ViTModel(hf.ViTConfig(**SIZES, image_size=8, patch_size=4)), 0).eval()
    images = torch.randn(10, 3, 8, 8, generator=torch.Generator().manual_seed(0))
    episodes = il.Episodes.from_samples(images, labels={"y": images[:, 0, 0, 0]})
    (states,) = replay_layers(examined(model, episodes, "layernorm:token0")[0], model)
    np.testing.assert_allclose(states, model(images).last_hidden_state[:, 0].detach(), atol=1e-4)


@pytest.mark.parametrize(
    ("make", "ids", "layer", "message"),
    [
        (gpt2, IDS, "h.1", r"Did you mean 'transformer.h.1'.*'transformer.h.0' \(GPT2Block\) \(batch, time, 16\)"),
        (gpt2, [ids + 50 for ids in IDS], "transformer", "beyond the model's 100"),
        (gpt2, [np.tile(ids, 2) for ids in IDS], "transformer", r"16 tokens, and the model takes 8.*chunked\(8\)"),
        (lambda: hf.BertModel(hf.BertConfig(**SIZES)), IDS, "pooler", "one result for a whole episode"),
    ],
)
def test_what_a_model_cannot_read_is_refused_with_a_fix(make, ids, layer, message):
    with pytest.raises(il.InputError, match=message):
        examined(make(), il.Episodes.from_tokens(ids, labels={"odd": [each % 2 for each in ids]}), layer)


def pixels():
    return ImgObsWrapper(RGBImgPartialObsWrapper(gym.make("MiniGrid-Empty-Random-5x5-v0", max_steps=5), tile_size=6))


def recorded(agent, env):
    numbers = np.random.default_rng(0)
    return il.collect_episodes(env, agent, 10, labels=lambda *_: {"y": numbers.normal()}, max_steps=6)


def test_a_recurrent_policys_actor_and_critic_have_the_states_that_it_plays_with():
    env, options = pixels(), {"lstm_hidden_size": 4, "n_lstm_layers": 2, "share_features_extractor": False}
    agent = sb3_contrib.RecurrentPPO("CnnLstmPolicy", env, policy_kwargs=options, seed=0)
    episodes, policy, wanted = recorded(agent, env), agent.policy, []
    replayers, twins = examined(policy, episodes, "lstm_actor", "lstm_actor:layer0:cell", "lstm_critic")
    memory = agent._last_lstm_states
    for observation, step in zip(episodes.observations, episodes.clock, strict=True):
        memory = policy(policy.obs_to_tensor(observation)[0], memory, torch.tensor([float(step == 0)]))[3]
        wanted.append(torch.cat([memory.pi[0][1], memory.pi[1][0], memory.vf[0][1]], dim=1))
    np.testing.assert_allclose(np.hstack(replay_layers(replayers, policy)), torch.cat(wanted).detach(), atol=1e-5)
    assert [each.can_lesion for each in replayers] == [True, True, False] and "Stable-Baselines3" in twins.origin


@pytest.mark.parametrize(
    ("algorithm", "name", "layer", "options"),
    [
        (sb3.PPO, "FrozenLake-v1", "mlp_extractor.policy_net", {}),
        (sb3.PPO, "Pendulum-v1", "mlp_extractor.policy_net", {"use_sde": True}),
        (sb3.DQN, "CartPole-v1", "q_net.q_net.1", {"buffer_size": 1}),
        (sb3.SAC, "Pendulum-v1", "actor.latent_pi", {"buffer_size": 1}),
        (sb3_contrib.QRDQN, "CartPole-v1", "quantile_net.quantile_net.1", {"buffer_size": 1}),
        (sb3_contrib.MaskablePPO, "CartPole-v1", "mlp_extractor.policy_net", {}),
    ],
)
def test_a_policys_outputs_give_the_actions_that_it_took(algorithm, name, layer, options):
    agent = algorithm("MlpPolicy", gym.make(name), seed=0, **options)
    episodes = recorded(agent, gym.make(name))
    (replayer,), twins = examined(agent.policy, episodes, layer)
    outputs = replayer.trace(agent.policy, episodes).outputs
    np.testing.assert_allclose(
        outputs.argmax(1) if episodes.actions.ndim == 1 else outputs, episodes.actions, atol=1e-5
    )
    assert replayer.can_lesion and not twins.provisional


def example(name):
    path = ROOT / "examples" / name
    assert len(path.read_text(encoding="utf-8").splitlines()) <= 30
    return runpy.run_path(str(path))["main"]


def test_the_example_of_recurrent_ppo(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    report = example("recurrent_ppo.py")(steps=128)
    heading = report.findings["heading"]
    assert heading.rungs["input"].score.value > 0.5  # the walls and the goal show it
    assert set(heading.parts) == {"encoder", "recurrence"} and "Stable-Baselines3" in report.setup.twin_origin
    assert (
        report.setup.closed_loop and report.setup.propagates and report.lesions and (tmp_path / "audit.html").exists()
    )


def test_the_example_of_distilgpt2(tmp_path, monkeypatch, needs):
    try:
        hf.AutoConfig.from_pretrained("distilbert/distilgpt2")
    except OSError:
        needs(False, "distilgpt2 cannot be downloaded")
    monkeypatch.chdir(tmp_path)
    results = example("distilgpt2.py")(tokens=1200, blocks=2).to_frame().set_index("layer")
    embeddings, block = results.loc["transformer.drop"], results.loc["transformer.h.1"]
    assert embeddings.trained < 0.3 < block.trained and block.untrained < 0.2  # only attention can look back
    assert block.verdict in CREDIT and not block.provisional and (tmp_path / "audit.html").exists()


def test_the_snippets_of_the_manual():
    pages, names = [ROOT / "docs" / "how-to" / name for name in ("model.md", "agents.md")], {}
    text = "".join(page.read_text(encoding="utf-8") for page in pages)
    exec("".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), names)
    assert names["report"].findings["odd"].rungs["input"].score.value > 0.97
    played = names["played"]
    np.testing.assert_array_equal(played.labels["falling left"], played.observations[:, 3] < 0)
