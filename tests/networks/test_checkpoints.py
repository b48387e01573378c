"""Checkpoints as people save them."""

import argparse
import json
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

import inherited_learned as il
from inherited_learned.networks.torch.checkpoints import checkpoints_of, state_dict_of

QUICK = {"twins": 2, "lesion_controls": 0, "readout_noise": 0, "conditional": False, "threads": 1, "progress": False}


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def network():
    return nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 2))


def prefixed(prefix, weights):
    return {prefix + name: value for name, value in weights.items()}


def episodes():
    x = np.random.default_rng(0).normal(size=(24, 4, 3))
    return il.Episodes.from_arrays(x, labels={"first": x[..., 0]})


@pytest.mark.parametrize(
    ("names", "steps"),
    [
        ("step_2e4 step_5e3 step_1.5e4", [20_000, 5000, 15_000]),
        ("net-1M net-500k net-2.5k", [1_000_000, 500_000, 2500]),
        ("it_10,000 it_900", [10_000, 900]),
        ("weights.02-0.91 weights.10-0.35", [2, 10]),
        ("epoch=1-acc=97 epoch=2-acc=40", [1, 2]),
        ("lr1e-3_gru64_200 lr1e-3_gru64_1000", [200, 1000]),
        ("loss=0.97 loss=0.05", None),
        ("0.97 0.05", None),
        ("acc_97 acc_40", None),
        ("f1=97 f1=40", None),
        ("seed1 seed2", None),
        ("s1e5 s1e6", None),
        ("step_1_000 step_2_000", None),
        ("epoch1_step50 epoch2_step20", None),
        ("step_100_1 step_100_2", None),
    ],
)
def test_a_name_gives_the_step_only_if_it_has_one_reading(tmp_path, names, steps):
    paths = [tmp_path / f"{name}.pt" for name in names.split()]
    for path in paths:
        torch.save({}, path)
    if steps:
        assert checkpoints_of(tmp_path) == dict(zip(steps, paths, strict=True))
        return
    with pytest.raises(il.InputError, match="step: path"):
        checkpoints_of(tmp_path)
    for number, path in enumerate(paths):
        torch.save({"global_step": np.int64(300 - 100 * number)}, path)
    assert checkpoints_of(tmp_path) == {300: paths[0], 200: paths[1]}


def test_a_bare_number_gives_way_to_steps_in_another_order(tmp_path):
    for steps, wanted in (((10, 20), {1: "top1.pt", 2: "top2.pt"}), ((20, 10), {10: "top2.pt", 20: "top1.pt"})):
        for rank, step in enumerate(steps, 1):
            torch.save({"step": torch.tensor(step)}, tmp_path / f"top{rank}.pt")
        assert {step: path.name for step, path in checkpoints_of(tmp_path).items()} == wanted


BESIDE = {
    "args": argparse.Namespace(rate=np.float32(0.1), out=Path("runs")),
    "losses": np.arange(3.0),
    "generator": np.random.RandomState(0).get_state(),
    "best": np.bool_(True),
}


@pytest.mark.parametrize(
    "wrap",
    [
        lambda weights: weights,
        lambda weights: {**weights, "epoch": 3},
        lambda weights: {"net": weights, **BESIDE},
        lambda weights: {"agent": {"actor": weights, "critic": nn.Sequential(nn.Linear(3, 1)).state_dict()}},
        lambda weights: {"state_dict": prefixed("model._orig_mod.", weights) | {"loss.weight": torch.ones(2)}},
        lambda weights: {"student": weights, "teacher": {name: value.clone() for name, value in weights.items()}},
        lambda weights: (weights, {"lr": 0.1}),
    ],
)
def test_the_weights_are_found_wherever_they_lie(tmp_path, wrap):
    weights = network().state_dict()
    torch.save(wrap(weights), tmp_path / "saved.pt")
    torch.testing.assert_close(dict(state_dict_of(tmp_path / "saved.pt", network())), dict(weights))
    assert "Namespace" not in str(torch.serialization.get_safe_globals())


def test_what_is_plain_is_left_alone_and_a_wrapper_takes_its_networks_weights():
    model = network()
    part = {"0.weight": torch.ones(4, 3)}
    assert state_dict_of(model, model) is model and state_dict_of(part, model) is part
    wrapper = nn.ModuleDict({"net": network()})
    assert state_dict_of(model.state_dict(), wrapper).keys() == wrapper.state_dict().keys()


def test_two_sets_that_fit_are_asked_for_or_named():
    first, second = network().state_dict(), network().state_dict()
    options = {"layer": "1", "untrained": network, **QUICK}
    for start in ({"online": first, "target": second}, first | prefixed("ema.", second)):
        with pytest.raises(il.InputError, match="start= holds 2 sets"):
            il.audit(network(), episodes(), start=start, **options)
    assert "['ema']" in " ".join(
        il.audit(network(), episodes(), start={"model": first, "ema": second}, **options).notes
    )


def test_a_deeper_networks_weights_are_not_cut_to_fit():
    deeper = nn.Sequential(*network(), nn.Linear(2, 2)).state_dict()
    with pytest.raises(il.InputError, match=r"do not fit.*3\.weight"):
        il.audit(network(), episodes(), layer="1", start={"state_dict": prefixed("net.", deeper)}, **QUICK)


def test_start_and_untrained_take_files(tmp_path):
    model, sets = network(), [network().state_dict() for _ in range(4)]
    paths = [tmp_path / f"{number}.ckpt" for number in range(4)]
    for path, weights in zip(paths, sets, strict=True):
        torch.save({"state_dict": prefixed("model.", weights), **BESIDE}, path)
    from_files = il.audit(model, episodes(), layer="1", start=str(paths[0]), untrained=paths[1:], **QUICK)
    assert (
        from_files.metrics()
        == il.audit(model, episodes(), layer="1", start=sets[0], untrained=sets[1:], **QUICK).metrics()
    )


def test_weights_that_are_nan_load():
    weights = {name: value * torch.nan for name, value in network().state_dict().items()}
    assert state_dict_of({"net": weights}, network())["0.bias"].isnan().all()


class Trap:
    def __reduce__(self):
        return pytest.fail, ("code was run",)


@pytest.mark.parametrize("hidden", [argparse.Namespace(trap=Trap()), np.array([Trap()])])
def test_code_inside_what_is_allowed_is_refused(tmp_path, hidden):
    torch.save({"model": network().state_dict(), "extra": hidden}, tmp_path / "last.pt")
    with pytest.raises(il.InputError, match="would run code"):
        state_dict_of(tmp_path / "last.pt", network())
    with pytest.raises(il.InputError, match="Cannot tell the steps"):
        checkpoints_of(tmp_path)


@pytest.mark.system
def test_hugging_faces_folders(tmp_path):
    from transformers import GPTNeoXConfig, GPTNeoXForCausalLM

    def build(layers=2):
        sizes = {"vocab_size": 12, "hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 1}
        return GPTNeoXForCausalLM(GPTNeoXConfig(num_hidden_layers=layers, **sizes))

    saved, folder = build(), tmp_path / "checkpoint-7"
    saved.save_pretrained(folder, max_shard_size="2KB")
    saved.save_pretrained(tmp_path)
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"auto_map": {"AutoConfig": "trap.Config"}}))
    (folder / "trap.py").write_text("raise SystemExit('code was run')")
    assert checkpoints_of(tmp_path) == {7: folder}
    torch.testing.assert_close(state_dict_of(folder, build()), saved.state_dict())
    torch.testing.assert_close(state_dict_of(folder, build().gpt_neox), saved.gpt_neox.state_dict())
    for layers in (1, 3):
        with pytest.raises(il.InputError, match="does not fit"):
            state_dict_of(folder, build(layers))
