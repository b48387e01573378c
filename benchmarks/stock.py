"""Training as it would be written with stock PyTorch: the baselines of `benchmarks.epoch`."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import dropout, logsigmoid
from torch.nn.utils.rnn import pack_padded_sequence, pad_sequence

from inherited_learned.data.episodes import Episodes
from inherited_learned.models.batch import Batch
from inherited_learned.models.policies import Policy

# From padded (time, sequences, ...) inputs and targets, and the lengths, to states and the targets that go with them.
Core = Callable[[Policy, Tensor, Tensor, np.ndarray], tuple[Tensor, Tensor]]


def padded(model: Policy, x: Tensor, y: Tensor, lengths: np.ndarray) -> tuple[Tensor, Tensor]:
    return model.core(model.embed(x).relu())[0], y


def packed(model: Policy, x: Tensor, y: Tensor, lengths: np.ndarray) -> tuple[Tensor, Tensor]:
    inputs, targets = (pack_padded_sequence(z, lengths, enforce_sorted=False) for z in (x, y))
    return model.core(inputs._replace(data=model.embed(inputs.data).relu()))[0].data, targets.data


def log_space_scan(model: Policy, x: Tensor, y: Tensor, lengths: np.ndarray) -> tuple[Tensor, Tensor]:
    gate, drive = model.core(model.embed(x).relu()).chunk(2, dim=2)
    log_target = torch.where(drive >= 0, (drive.relu() + 0.5).log(), logsigmoid(drive))
    log_kept = logsigmoid(-gate).cumsum(dim=0)
    return (log_kept + (logsigmoid(gate) + log_target - log_kept).logcumsumexp(dim=0)).exp(), y


def padded_attention(model: Policy, x: Tensor, y: Tensor, lengths: np.ndarray) -> tuple[Tensor, Tensor]:
    model.fused, rows = False, torch.arange(x.shape[0] * x.shape[1])
    batch = Batch(x.flatten(0, 1), rows, np.full(len(x), len(lengths)), rows)
    return model.run(batch, model.initial_carry(len(lengths)))[0], y.flatten(0, 1)


BASELINES: dict[str, tuple[Core, ...]] = {
    "gru": (padded, packed),
    "lstm": (padded, packed),
    "mingru": (log_space_scan,),
    "gtrxl": (padded_attention,),
}


def stock_epochs(model: Policy, core: Core, chunks: Episodes, targets: np.ndarray, seed: int) -> Iterator[float]:
    """Yields each epoch's loss in bits. The batches are those of our loop."""
    inputs, wanted = (torch.from_numpy(flat).split(chunks.lengths.tolist()) for flat in (chunks.observations, targets))
    optimizer = torch.optim.Adam(model.parameters(), lr=3e-4, fused=True)
    for epoch in range(200):
        rng, total = np.random.default_rng([seed, epoch]), 0.0
        rng.integers(2**62)
        for chosen in torch.from_numpy(rng.permutation(len(chunks))).split(64):
            x, y = (pad_sequence([pieces[i] for i in chosen]) for pieces in (inputs, wanted))
            states, y = core(model, x, y, chunks.lengths[chosen])
            loss = -(y * model.head(dropout(states, model.dropout)).log_softmax(-1)).sum()
            optimizer.zero_grad()
            (loss / y.sum()).backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            total += loss.item()
        yield total / chunks.steps / np.log(2)
