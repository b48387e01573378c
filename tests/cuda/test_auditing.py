import copy

import numpy as np
import pytest
import torch
from torch import nn

import inherited_learned as il
from inherited_learned.models.seeding import seeded


class Network(nn.Module):
    def __init__(self, kind):
        super().__init__()
        self.encoder, self.head = nn.Conv1d(16, 64, 1), nn.Linear(64, 2)
        self.rnn = kind(64, 64, batch_first=True)

    def forward(self, inputs):
        return self.head(self.rnn(self.encoder(inputs.mT).mT)[0])


def episodes():
    """An untrained network keeps `old` only as a faint trace, which any rounding would hide."""
    signal = np.random.default_rng(0).standard_normal((120, 40, 1)).astype(np.float32)
    inputs = signal * np.linspace(0.5, 1.5, 16, dtype=np.float32)
    labels = {"now": list(signal[..., 0]), "old": list(np.roll(signal[..., 0], 11, axis=1))}
    return il.Episodes.from_arrays(list(inputs), actions=list((signal[..., 0] > 0).astype(int)), labels=labels)


@pytest.mark.parametrize("kind", [nn.RNN, nn.GRU, nn.LSTM])
def test_an_audit_gives_the_cpus_numbers(kind):
    with seeded(0):
        model, start = Network(kind), Network(kind).state_dict()
    on_cpu, on_gpu = (
        il.audit(each, episodes(), layer="rnn", start=start, untrained=lambda: Network(kind), twins=2, progress=False)
        for each in (model, copy.deepcopy(model).cuda())
    )
    assert on_gpu.verdicts == on_cpu.verdicts
    for label, finding in on_cpu.findings.items():
        for rung, wanted in finding.rungs.items():
            assert on_gpu.findings[label].rungs[rung].each == pytest.approx(wanted.each, abs=0.02), (label, rung)
    assert len(on_gpu.lesions) == len(on_cpu.lesions) > 0


def test_a_map_of_layers_and_checkpoints_gives_the_cpus_verdicts():
    with seeded(0):
        model, start = Network(nn.GRU), Network(nn.GRU).state_dict()
    options = {"layers": ["rnn", "head"], "checkpoints": {0: start, 1: model.state_dict()}, "labels": ["now"]}
    on_cpu, on_gpu = (
        il.audit_many(each, episodes(), untrained=lambda: Network(nn.GRU), twins=2, progress=False, **options)
        for each in (model, copy.deepcopy(model).cuda())
    )
    assert on_gpu.to_frame()["verdict"].tolist() == on_cpu.to_frame()["verdict"].tolist()


@pytest.mark.parametrize("kind", [nn.RNN, nn.GRU, nn.LSTM])
def test_fixed_points_are_the_cpus(kind):
    with seeded(0):
        model = Network(kind)
    on_cpu, on_gpu = (
        il.fixed_points(each, episodes(), layer="rnn", starts=8) for each in (model, copy.deepcopy(model).cuda())
    )
    assert len(on_cpu.points) == 1
    np.testing.assert_allclose(on_gpu.points, on_cpu.points, atol=1e-5)


def test_the_model_and_the_random_state_are_left_as_they_were():
    with seeded(0):
        model = Network(nn.GRU).cuda()
    weights, state = copy.deepcopy(model.state_dict()), torch.cuda.get_rng_state()
    il.audit(model, episodes(), layer="rnn", twins=2, labels=["now"], progress=False)
    torch.testing.assert_close(model.state_dict(), weights, rtol=0, atol=0)
    assert torch.equal(torch.cuda.get_rng_state(), state) and torch.backends.cudnn.enabled
