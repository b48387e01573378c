import csv
import io
import json
import shutil
import tempfile
from collections import Counter
from pathlib import Path

import pytest
import torch

import inherited_learned as il
from inherited_learned.auditing.measures.decoding import decoding
from inherited_learned.networks.torch.checkpoints import checkpoints_of, state_dict_of
from tests.auditing.cases import HOSTILE
from tests.auditing.wired import QUICK, TwoParts, two_inputs


def history():
    """The encoder learns by step 10, and the recurrence by step 200."""
    torch.manual_seed(0)
    stages = {200: {"sees": 1, "remembers": 1}, 0: {}, 10: {"sees": 1}}
    return {step: TwoParts(**options).state_dict() for step, options in stages.items()}


def audited(**options):
    given = {"layers": ["encoder", "rnn"], "checkpoints": history(), "untrained": TwoParts}
    return il.audit_many(TwoParts(), two_inputs(), **QUICK | given | options)


@pytest.fixture(scope="module")
def grid():
    return audited(encoder="encoder", lesion_controls=2)


def test_the_map_shows_where_and_when_each_label_was_wired_in(grid):
    frame = grid.to_frame()
    found = frame.groupby(["label", "layer"]).verdict.agg(list).to_dict()
    assert found == {
        ("old", "encoder"): ["inherited"] * 3,
        ("old", "rnn"): ["inherited"] * 3,
        ("new", "encoder"): ["absent", "learned", "learned"],
        ("new", "rnn"): ["absent", "learned", "learned"],
        ("past", "encoder"): ["absent"] * 3,
        ("past", "rnn"): ["absent", "absent", "learned"],
    }
    assert list(frame.checkpoint.unique()) == grid.checkpoints == [0, 10, 200]
    assert grid.verdicts["rnn", 200, "past"] == "learned"
    assert frame.query("layer == 'encoder'").learned_encoder.isna().all()
    assert frame.query("layer == 'rnn' and label == 'new'").verdict_encoder.tolist() == ["none", "learned", "learned"]
    assert [bool(grid.reports["rnn", step].lesions) for step in grid.checkpoints] == [False, False, True]


@pytest.mark.parametrize(("layer", "step"), [("rnn", 10), ("encoder", 200)])
def test_a_cell_is_the_single_audit_at_its_share_of_alpha(grid, layer, step):
    model = TwoParts()
    model.load_state_dict(history()[step])
    options = QUICK | {"alpha": 0.05 / 6, "lesion_controls": 0, "encoder": "encoder" if layer == "rnn" else None}
    options |= {"swaps": True} if step == 200 else {"swaps": False, "baselines": {"matched": None}}
    alone = il.audit(model, two_inputs(), layer=layer, untrained=TwoParts, **options)
    assert alone.metrics() == grid.reports[layer, step].metrics()
    assert (
        alone.findings["new"].shapes["untrained"][1].rsa == grid.finding(layer, step, "new").shapes["untrained"][1].rsa
    )


def test_each_network_is_replayed_once_and_shared_rungs_are_fitted_once(monkeypatch):
    replays, fits, decode = Counter(), [], decoding.decode

    def forward(model, x):
        replays[len(x)] += 1
        return model(x)

    monkeypatch.setattr(decoding, "decode", lambda *args, **options: fits.append(1) or decode(*args, **options))
    audited(forward=forward)
    # The check of the batch, the twins, the checkpoints, and the last one's matched twins.
    assert replays[80] == 2 + 3 + 3 + 3
    # Chance, the clock and the input; then each network in each layer, less any with another's very states.
    assert 3 + 2 * (3 + 3) < len(fits) <= 3 + 2 * (3 + 3 + 3)


def test_without_checkpoints_the_model_itself_is_audited():
    grid = il.audit_many(TwoParts(sees=1), two_inputs(), layers=["encoder", "rnn"], untrained=TwoParts, **QUICK)
    assert grid.verdicts["encoder", "trained", "new"] == "learned"
    assert "learned +" in str(grid)


def test_a_folder_of_checkpoints_gives_the_same_as_their_weights(tmp_path):
    for step, weights in history().items():
        wrapped = {"model_state_dict": {f"module.{name}": value for name, value in weights.items()}, "step": step}
        torch.save(wrapped, tmp_path / f"run3_{step}.pt")
    (tmp_path / "notes.txt").write_text("not a checkpoint")
    from_files, in_memory = audited(checkpoints=tmp_path, start=0), audited(start=history()[0])
    assert from_files.to_csv() == in_memory.to_csv()
    assert from_files.finding("rnn", 0, "old").effects.learned.high == 0


@pytest.mark.parametrize(
    ("names", "steps"),
    [
        (["epoch=1-step=50.ckpt", "epoch=10-step=500.ckpt", "epoch=2-step=100.ckpt"], [50, 100, 500]),
        (["checkpoint-20/model.safetensors", "checkpoint-100/model.safetensors", "runs/log.pt"], [20, 100]),
        (["ppo2_1000_steps.pth", "ppo2_200_steps.pth", "._ppo2_200_steps.pth"], [200, 1000]),
        (["0007.pt"], [7]),
        (["epoch_1.pt", "best.pt"], "Give a pattern"),
        (["seed0_1.pt", "seed1_2.pt"], "which number"),
        (["epoch_1.pt", "epoch_01.pt"], "two have one step"),
        (["model.h5"], "no checkpoints"),
    ],
)
def test_steps_are_read_from_names_or_the_doubt_is_named(tmp_path, names, steps):
    for name in names:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    if isinstance(steps, str):
        with pytest.raises(il.InputError, match=steps):
            checkpoints_of(tmp_path)
    else:
        assert list(checkpoints_of(str(tmp_path))) == steps


def test_the_checkpoints_of_stable_baselines_are_read(tmp_path):
    from stable_baselines3 import PPO

    agent = PPO("MlpPolicy", "CartPole-v1", device="cpu")
    agent.save(tmp_path / "rl_model_500_steps")
    ((step, path),) = checkpoints_of(tmp_path).items()
    torch.testing.assert_close(state_dict_of(path, agent.policy), agent.policy.state_dict())
    assert step == 500
    with pytest.raises(il.InputError, match=r"agent\.policy"):
        il.audit(agent, two_inputs())


class Payload:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_bad_checkpoints_are_refused_before_the_model_is_run(tmp_path):
    model = TwoParts()
    torch.save({"state_dict": model.state_dict(), "config": Payload(tmp_path / "ran")}, tmp_path / "code.pt")
    (tmp_path / "short.pt").write_bytes((tmp_path / "code.pt").read_bytes()[:500])
    cases = {
        "would run code": {1: tmp_path / "code.pt"},
        "Cannot read": {1: tmp_path / "short.pt"},
        "no checkpoint at": {1: tmp_path / "lost.pt"},
        "share their memory": {1: model.state_dict(), 2: model.state_dict()},
        "Checkpoint 1 does not fit": {1: {"other": torch.ones(1)}, 2: model},
        "takes a folder": model.state_dict(),
        "limit is 1,000": dict.fromkeys(range(501), model),
    }
    for message, checkpoints in cases.items():
        with pytest.raises(il.InputError, match=message):
            audited(checkpoints=checkpoints, forward=lambda model, x: pytest.fail("it ran"))
    assert not (tmp_path / "ran").exists()


def test_states_that_would_fill_the_disk_are_refused_and_nothing_is_left(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(shutil, "disk_usage", lambda path, real=shutil.disk_usage: real(path)._replace(free=1000))
    with pytest.raises(il.InputError, match="set TMPDIR"):
        audited()
    assert not list(tmp_path.iterdir())


def test_every_form_keeps_a_users_text_as_text(tmp_path):
    checkpoints = dict(zip(["early", HOSTILE], list(history().values())[1:], strict=True))
    grid = audited(checkpoints=checkpoints, labels=["new"], title=HOSTILE)
    page = grid.save(tmp_path / "grid.html").read_text()
    assert "<img src=x" not in page
    assert page.count("data:image/png") == 1
    assert "\x1b" not in str(grid)
    assert list(csv.DictReader(io.StringIO(grid.to_csv())))[-1]["checkpoint"] == f"'{HOSTILE}"
    assert json.loads(grid.to_json())["reports"][-1]["verdicts"] == {"new": "learned"}
