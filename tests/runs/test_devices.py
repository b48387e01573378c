"""No GPU is needed: PyTorch is told that it has one, and its `meta` device stands in for one that cannot do the job."""

import logging

import pytest
import torch

from inherited_learned import InputError
from inherited_learned.cli.main import main
from inherited_learned.models.policies import build_model
from inherited_learned.runs.launch import device
from inherited_learned.runs.launch.device import choose_device
from tests.helpers import TINY, assert_same_run, run_here


@pytest.mark.parametrize(
    ("architecture", "units", "has_gpu", "taken"),
    [("gru", 128, True, "cpu"), ("gru", 256, True, "cuda"), ("gru", 256, False, "cpu"), ("disrnn", 5, True, "cpu")],
)
def test_auto_takes_a_gpu_only_for_a_large_network(monkeypatch, architecture, units, has_gpu, taken):
    model = build_model(architecture, 12, 3, seed=0, hidden_size=units)
    if architecture == "disrnn":
        monkeypatch.setattr(device, "GPU_WEIGHTS", 0)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: has_gpu)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert choose_device("auto", model, cpu_reason=model.cpu_reason).device.type == taken
    assert choose_device("auto", model, cpu_reason="its kernels").device.type == "cpu"
    assert choose_device("mps", model).device.type == "mps"


def test_the_cpu_takes_over_from_a_gpu_that_auto_took_but_not_from_one_that_was_named(tmp_path, monkeypatch, caplog):
    caplog.set_level(logging.INFO, "inherited_learned")
    (reference,) = run_here(tmp_path / "reference", *TINY)
    assert "training on cpu (device=auto: " in caplog.text
    unfit = device.Choice(torch.device("meta"), "it holds no values, so no job can run on it")
    monkeypatch.setattr("inherited_learned.runs.launch.execute.choose_device", lambda *_, **__: unfit)
    (folder,) = run_here(tmp_path / "auto", *TINY)
    assert "training on cpu, since meta could not" in caplog.text
    assert folder.training().provenance["device"] == "cpu"
    assert_same_run(folder, reference)
    with pytest.raises(RuntimeError):
        run_here(tmp_path / "named", *TINY, "device=cuda")


def test_mps_is_refused_before_anything_is_written_where_there_is_none(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    assert main([*TINY, "device=mps", f"output_dir={tmp_path / 'out'}"]) == 2
    assert "no Apple GPU" in capsys.readouterr().err and not (tmp_path / "out").exists()
    with pytest.raises(InputError, match="no Apple GPU"):
        choose_device("mps", torch.nn.Identity())
