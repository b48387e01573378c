"""Does grokking learn Fourier features? After Nanda et al. (2023), with the sum of two numbers modulo 53.

Expected, before the run: learned by each measure, and used. Each network, trained or not, picks its own frequencies.
"""

import copy
import math
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import torch
from torch import nn

import inherited_learned as il

P, WIDTH, HEADS = 53, 64, 4
FREQUENCIES = np.arange(1, P // 2 + 1)


class Transformer(nn.Module):
    """One layer with no LayerNorm. It reads a, b and "=", and answers at the last."""

    def __init__(self):
        super().__init__()
        self.tokens, self.places = nn.Embedding(P + 1, WIDTH), nn.Embedding(3, WIDTH)
        self.attend, self.mix = nn.Linear(WIDTH, 3 * WIDTH, bias=False), nn.Linear(WIDTH, WIDTH, bias=False)
        self.up, self.down, self.out = nn.Linear(WIDTH, 256), nn.Linear(256, WIDTH), nn.Linear(WIDTH, P, bias=False)
        for name, weights in self.named_parameters():
            if "bias" in name:
                nn.init.zeros_(weights)
            else:
                nn.init.normal_(weights, std=1 / math.sqrt(P if name == "out.weight" else WIDTH))

    def forward(self, pairs):
        x = self.tokens(nn.functional.pad(pairs.long(), (0, 1), value=P)) + self.places.weight
        query, key, value = self.attend(x).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        attention = (query[:, :, -1:] * key).sum(dim=-1, keepdim=True) / math.sqrt(WIDTH / HEADS)
        x = x[:, -1] + self.mix((attention.softmax(dim=2) * value).sum(dim=2).flatten(1))
        return self.out(x + self.down(self.up(x).relu()))


def train(seed, pairs, updates):
    """A network that is trained on all these pairs at once, and its weights from before training."""
    torch.manual_seed(seed)
    network, pairs = Transformer(), torch.from_numpy(pairs)
    start = copy.deepcopy(network.state_dict())
    optimizer = torch.optim.AdamW(network.parameters(), 0.001, betas=(0.9, 0.98), weight_decay=1)
    warm_up = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda update: min(update / 10, 1))
    for _ in range(updates):
        optimizer.zero_grad()
        nn.functional.cross_entropy(network(pairs).double(), pairs.sum(dim=1) % P).backward()
        optimizer.step()
        warm_up.step()
    return network, start


def spectrum(network):
    """The share of the token embeddings' power at each of the `FREQUENCIES`."""
    power = torch.fft.rfft(network.tokens.weight[:P].detach(), dim=0)[1:].abs().square().sum(dim=1)
    return (power / power.sum()).numpy()


def top_five_power(network, episodes):
    return np.sort(spectrum(network.model))[-5:].sum()


def accuracy(network, episodes):
    return np.mean(network.model(torch.from_numpy(episodes.observations)).argmax(dim=1).numpy() == episodes.actions)


def waves(numbers, frequency):
    angle = 2 * np.pi * frequency * numbers / P
    return np.column_stack([np.ones(len(angle)), np.cos(angle), np.sin(angle)])


def single_frequency_neurons(states, episodes):
    """The share of neurons with over 85% of their variance in products of waves in a and b, at one frequency."""
    (a, b), centred, explained = episodes.observations.T, states - states.mean(axis=0), []
    for frequency in FREQUENCIES:
        products = waves(a, frequency)[:, :, None] * waves(b, frequency)[:, None]
        basis = np.linalg.qr(products.reshape(len(a), -1))[0]
        explained.append(np.square(basis.T @ centred).sum(axis=0))
    return np.mean(np.max(explained, axis=0) > 0.85 * np.square(centred).sum(axis=0))


def main(out=Path("outputs/casebook/grokking"), seeds=3, updates=3000):
    training, held_out = np.array_split(np.random.default_rng(0).permutation(np.argwhere(np.ones((P, P)))), 2)
    networks, starts = map(list, zip(*(train(seed, training, updates) for seed in range(seeds)), strict=True))
    sums = held_out.sum(axis=1) % P
    common = {"untrained": Transformer, "title": "Does grokking learn Fourier features? (simulated)"}

    statistics = {
        "power at five frequencies": il.Statistic(top_five_power, 0.05, needs_network=True, splits=2),
        "neurons with one frequency": il.Statistic(single_frequency_neurons, 0.05, shuffle=None, splits=4),
        "accuracy": il.Statistic(accuracy, 0.05, needs_network=True, splits=4),
    }
    episodes = il.Episodes.from_samples(held_out, actions=sums)
    report = il.audit(networks, episodes, layer="down:input", start=starts, statistics=statistics, **common)
    print(report)
    report.save(out / "report.json")
    report.save(out / "report.html")

    for seed, (network, start) in enumerate(zip(networks, starts, strict=True)):
        order = FREQUENCIES[spectrum(network).argsort()]
        chosen = {"strongest": order[-1], "weakest": order[0]}
        labels = {f"sum, at the {name} frequency": waves(sums, each)[:, 1:] for name, each in chosen.items()}
        episodes = il.Episodes.from_samples(held_out, actions=sums, labels=labels)
        # Each label gives the whole sum away, so a swap would change every frequency. An erasure takes out only one.
        report = il.audit(network, episodes, layer="out:input", start=start, swaps=False, **common)
        print(report)
        report.save(out / f"seed_{seed}.json")

    untrained = Transformer()
    untrained.load_state_dict(starts[0])
    figure, ax = plt.subplots(figsize=(6, 3), layout="constrained")
    ax.bar(FREQUENCIES - 0.2, spectrum(untrained), 0.4, label="before training")
    ax.bar(FREQUENCIES + 0.2, spectrum(networks[0]), 0.4, label="after training")
    ax.set(xlabel="frequency", ylabel="share of the embeddings' power", title="Seed 0 (simulated)")
    ax.legend()
    figure.savefig(out / "figure.png", dpi=150)


if __name__ == "__main__":
    main()
