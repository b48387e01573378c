"""A small audit by each way in. `audits/` holds the JSON that commit 2b3a530 made of them.

It is never made again: a number changes only where it is corrected on purpose, and the test then lists it. The networks
are wired or drawn from a seed, not trained, so that no optimiser's rounding comes between machines. All is simulated.
"""

import copy
import json
from pathlib import Path

import numpy as np
import torch
from torch import nn

import inherited_learned as il

QUIET = {"progress": False}


def cued(count=120, ragged=False, groups=None):
    """A cue at the first step, to be named at every step."""
    rng = np.random.default_rng(0)
    cue, lengths = rng.integers(2, size=count), rng.integers(5, 11, size=count) if ragged else [8] * count
    seen = [rng.normal(size=(length, 2)) * [0.1, 1] for length in lengths]
    for episode, sign in zip(seen, 2 * cue - 1, strict=True):
        episode[0, 0] += sign
    labels = {"cue": cue, "now": [episode[:, 1] for episode in seen], "coin": rng.integers(3, size=count)}
    actions = [np.full(length, each) for length, each in zip(lengths, cue, strict=True)]
    return il.Episodes.from_arrays(seen, actions, labels, None if groups is None else np.arange(count) % groups)


class Net(nn.Module):
    def __init__(self, core=nn.RNN, **options):
        super().__init__()
        self.encoder, self.rnn = nn.Linear(2, 6), core(6, 8, batch_first=True, **options)
        self.head = nn.Linear(8, 2)

    def forward(self, x, state=None):
        return self.head(self.rnn(self.encoder(x), None if state is None else state[None])[0])


def drawn(seed, make=Net):
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        return make()


@torch.no_grad()
def wired(seed=0):
    """Its first unit latches the cue, and the head reads that."""
    model = drawn(seed)
    model.encoder.weight[0], model.encoder.bias[0] = torch.tensor([3.0, 0.0]), 0
    for weights, size in ((model.rnn.weight_ih_l0, 1), (model.rnn.weight_hh_l0, 3)):
        weights[0] = size * torch.eye(weights.shape[1])[0]
    model.rnn.bias_ih_l0[0] = model.rnn.bias_hh_l0[0] = 0
    model.head.weight[:, 0] = torch.tensor([-3.0, 3.0])
    return model


@torch.no_grad()
def states_of(model, episodes):
    x = torch.tensor(episodes.observations).view(len(episodes), -1, 2)
    return model.rnn(model.encoder(x))[0].numpy()


def with_a_factory():
    return il.audit(wired(), cued(), untrained=Net, twins=4, **QUIET)


def with_a_start_and_groups():
    return il.audit(wired(), cued(ragged=True, groups=12), start=drawn(0), untrained=Net, twins=3, **QUIET)


def with_generic_twins_and_step_zero():
    return il.audit(wired(), cued(), untrained=drawn(0).state_dict(), twins=4, labels=["cue"], **QUIET)


def of_several_seeds():
    options = {"untrained": Net, "twins": 3, "labels": ["cue"], "folds": 3, "seed": 5, "lesion_controls": 2}
    return il.audit([wired(0), wired(1)], cued(), **options, **QUIET)


def with_an_encoder_gains_and_references():
    episodes = cued()
    options = {"encoder": "encoder", "gains": [2], "references": {"ideal": episodes.labels["cue"][:, None] + 0.0}}
    return il.audit(wired(), episodes, untrained=Net, twins=2, labels=["cue"], lesion_controls=0, **options, **QUIET)


def of_a_cell_state_with_a_score_and_a_mask():
    episodes = cued()
    options = {"layer": "rnn:cell", "score": lambda outputs, _: outputs[:, 0], "mask": episodes.clock > 1}
    return il.audit(drawn(9, lambda: Net(nn.LSTM)), episodes, twins=2, frozen=["encoder"], **options, **QUIET)


def with_initial_states():
    initial = np.random.default_rng(1).normal(size=(120, 8)).astype(np.float32)
    options = {"initial_state": initial, "held_out": np.arange(120) < 50, "conditional": False}
    return il.audit(wired(), cued(), untrained=Net, twins=2, labels=["cue"], **options, **QUIET)


def in_closed_loop():
    episodes = cued(40)
    x, cue = torch.tensor(episodes.observations).view(40, 8, 2), episodes.labels["cue"][::8]

    def evaluate(model):
        return model(x)[:, -1].softmax(dim=1)[np.arange(40), cue].numpy()

    return il.audit(wired(), cued(), untrained=Net, twins=2, labels=["cue"], evaluate=evaluate, **QUIET)


def of_tokens():
    tokens = np.random.default_rng(0).integers(20, size=(100, 8))
    episodes = il.Episodes.from_tokens(tokens, labels={"odd": tokens % 2, "before": np.roll(tokens, 1, axis=1) % 2})

    class Tagger(nn.Module):
        def __init__(self):
            super().__init__()
            self.embed, self.rnn, self.head = nn.Embedding(20, 6), nn.GRU(6, 8, batch_first=True), nn.Linear(8, 20)

        def forward(self, x):
            return self.head(self.rnn(self.embed(x))[0])

    return il.audit(drawn(3, Tagger), episodes, untrained=Tagger, twins=2, **QUIET)


def with_statistics():
    statistics = {"dimension": il.statistics.participation_ratio(), "size": lambda states, _: abs(states).mean()}
    options = {"labels": ["cue"], "statistics": statistics, "lesion_controls": 0}
    return il.audit(wired(), cued(), start=drawn(0), untrained=Net, twins=4, **options, **QUIET)


def of_states():
    episodes = cued()
    twins = [states_of(drawn(seed), episodes) for seed in range(1, 6)]
    statistics = {"dimension": il.statistics.participation_ratio()}
    return il.audit_states(states_of(wired(), episodes), twins, episodes, statistics=statistics, **QUIET)


def of_states_with_few_rows_and_a_start():
    episodes = cued(12)
    return il.audit_states(states_of(wired(), episodes), None, episodes, start=states_of(drawn(0), episodes), **QUIET)


def of_layers_and_checkpoints():
    checkpoints = {0: copy.deepcopy(drawn(0).state_dict()), 10: wired().state_dict()}
    options = {"layers": ["encoder", "rnn"], "checkpoints": checkpoints, "start": 0, "untrained": Net, "twins": 2}
    return il.audit_many(wired(), cued(), labels=["cue"], lesion_controls=2, **options, **QUIET)


def of_a_stored_run():
    return il.load_run(next(Path(__file__).parent.glob("format_1_lab/runs/bandit-*"))).audit()


def of_a_stored_maze_run():
    return il.load_run(next(Path(__file__).parent.glob("format_1/tree-*"))).audit()


AUDITS = [
    with_a_factory,
    with_a_start_and_groups,
    with_generic_twins_and_step_zero,
    of_several_seeds,
    with_an_encoder_gains_and_references,
    of_a_cell_state_with_a_score_and_a_mask,
    with_initial_states,
    in_closed_loop,
    of_tokens,
    with_statistics,
    of_states,
    of_states_with_few_rows_and_a_start,
    of_layers_and_checkpoints,
    of_a_stored_run,
    of_a_stored_maze_run,
]


def record(folder):
    for audit in AUDITS:
        content = json.loads(audit().to_json(), parse_float=lambda text: float(f"{float(text):.6g}"))
        Path(folder, f"{audit.__name__}.json").write_text(json.dumps(content, ensure_ascii=False) + "\n")
