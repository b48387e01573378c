"""Do transformers learn the geometry of beliefs? After Shai et al. (2024), on the simulated process Mess3.

Expected, before the run: `both`, narrowly, since R² is near 1 before training. The error should fall many times over.
"""

import copy
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import torch
from torch import nn

import inherited_learned as il

MOVES = 0.05 + 0.85 * np.eye(3)  # between the three hidden states
EMISSIONS = 0.075 + 0.775 * np.eye(3)  # from a state to a token
CONTEXT, WIDTH = 10, 64
LAST_RESIDUAL = "norm:input"


def mess3(count, rng):
    """Tokens and hidden states as `(count, time)`, and an ideal observer's beliefs as `(count, time, 3)`."""

    def draw(chances):
        return (chances.cumsum(axis=1)[:, :-1] < rng.random((count, 1))).sum(axis=1)

    state, belief, steps = rng.integers(3, size=count), np.full((count, 3), 1 / 3), []
    for _ in range(CONTEXT + 1):
        state = draw(MOVES[state])
        token = draw(EMISSIONS[state])
        belief = belief @ MOVES * EMISSIONS.T[token]
        belief /= belief.sum(axis=1, keepdims=True)
        steps.append((token, state, belief))
    return [np.stack(each, axis=1) for each in zip(*steps, strict=True)]


class Block(nn.Module):
    """One causal head of 8 dimensions, and an MLP."""

    def __init__(self):
        super().__init__()
        self.attend, self.mix = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * 8)), nn.Linear(8, WIDTH)
        self.mlp = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 256), nn.ReLU(), nn.Linear(256, WIDTH))

    def forward(self, x):
        x = x + self.mix(nn.functional.scaled_dot_product_attention(*self.attend(x).chunk(3, dim=-1), is_causal=True))
        return x + self.mlp(x)


class Transformer(nn.Module):
    def __init__(self):
        super().__init__()
        self.tokens, self.places = nn.Embedding(3, WIDTH), nn.Embedding(CONTEXT, WIDTH)
        self.blocks = nn.Sequential(*(Block() for _ in range(4)))
        self.norm, self.out = nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3)
        for weights in self.parameters():
            if weights.ndim == 2:
                nn.init.normal_(weights, std=0.1)

    def forward(self, tokens):
        return self.out(self.norm(self.blocks(self.tokens(tokens) + self.places.weight[: tokens.shape[1]])))


def train(seed, updates):
    """A network that predicts the next token, and its weights from before training."""
    torch.manual_seed(seed)
    network, rng = Transformer(), np.random.default_rng(seed)
    start, optimizer = copy.deepcopy(network.state_dict()), torch.optim.Adam(network.parameters(), 0.001)
    for _ in range(updates):
        tokens = torch.from_numpy(mess3(64, rng)[0])
        optimizer.zero_grad()
        nn.functional.cross_entropy(network(tokens[:, :-1]).mT, tokens[:, 1:]).backward()
        optimizer.step()
    return network, start


def draw_simplex(ax, title, beliefs, colours):
    corners = np.array([[0, 0], [1, 0], [0.5, 0.75**0.5]])
    ax.scatter(*(beliefs @ corners).T, c=colours, s=0.5, linewidths=0)
    ax.set(title=title, aspect="equal", xlim=(-0.15, 1.15), ylim=(-0.15, 1))
    ax.axis("off")


def main(out=Path("outputs/casebook/belief_geometry"), seeds=3, updates=2000, sequences=3000):
    networks, starts = zip(*(train(seed, updates) for seed in range(seeds)), strict=True)
    tokens, states, beliefs = mess3(sequences, np.random.default_rng(100))
    labels = {"belief": beliefs[:, :-1], "hidden state": states[:, :-1]}
    episodes = il.Episodes.from_tokens(tokens[:, :-1], actions=tokens[:, 1:], labels=labels)
    true = episodes.labels["belief"]
    report = il.audit(
        list(networks),
        episodes,
        layer=LAST_RESIDUAL,
        start=list(starts),
        untrained=Transformer,
        statistics={"squared error": il.statistics.regression("belief", score="squared_error")},
        references={"ideal observer": np.c_[true, np.log(true)]},
        baselines={"ceiling": il.baselines.Ceiling()},
        lesion_controls=0,
        swaps=True,
        title="Do transformers learn the geometry of beliefs? (simulated)",
    )
    print(report)
    report.save(out / "report.json")
    report.save(out / "report.html")

    untrained = Transformer()
    untrained.load_state_dict(starts[0])
    figure, axes = plt.subplots(1, 3, figsize=(9, 3), layout="constrained")
    draw_simplex(axes[0], "An ideal observer (simulated)", true, true)
    for ax, title, network in [(axes[1], "Read before training", untrained), (axes[2], "Read after it", networks[0])]:
        read = np.c_[il.states(network, episodes, layer=LAST_RESIDUAL), np.ones(len(true))]
        draw_simplex(ax, title, read @ np.linalg.lstsq(read, true, rcond=None)[0], true)
    figure.savefig(out / "figure.png", dpi=150)


if __name__ == "__main__":
    main()
