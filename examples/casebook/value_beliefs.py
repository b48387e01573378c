"""Do value RNNs learn beliefs? After Hennig et al. (2023), on a simulated task.

Expected, before the run: `both`, and with the paper's noise no gain of 0.05 over a well-tuned reservoir.
"""

from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import nn
from value_task import ValueRNN, odour_trials

import inherited_learned as il

GAINS = np.arange(0.1, 2.8, 0.2).round(1)
PAPERS_GAIN = 1.9
PAPERS_MEASURE = il.statistics.regression("belief", noise=0.05)


def reservoir(gain, seed):
    """The paper's: each gate has an orthogonal recurrent matrix times the gain, Glorot's inputs and no biases."""
    torch.manual_seed(seed)
    network = ValueRNN()
    for gate in range(3):
        rows = slice(50 * gate, 50 * (gate + 1))
        nn.init.orthogonal_(network.rnn.weight_hh_l0[rows], gain)
        nn.init.xavier_uniform_(network.rnn.weight_ih_l0[rows])
    nn.init.zeros_(network.rnn.bias_hh_l0)
    nn.init.zeros_(network.rnn.bias_ih_l0)
    return network


def best_gain(episodes):
    """By the median of five reservoirs, on other episodes and seeds than the audit's."""

    def score(gain):
        networks = [reservoir(gain, seed) for seed in range(100, 105)]
        return np.median([PAPERS_MEASURE(il.states(each, episodes), episodes) for each in networks])

    return max(GAINS, key=score)


def main(out=Path("outputs/casebook/value_beliefs"), seeds=12, epochs=150, trials=50):
    keys = "env=odour", "architecture=value", "objective=td", "train.lr=0.003", "train.batch_size=12", "analysis=none"
    more = f"train.epochs={epochs}", f"seed=range({seeds})", f"output_dir='{out}'"
    sweep = il.sweep(*keys, *more, config_dir=Path(__file__).parent)
    runs = [il.load_run(folder, trust_code=True) for folder in sweep["folder"]]

    gain = best_gain(odour_trials(20, trials, data_seed=1))
    report = il.audit(
        [run.model() for run in runs],
        odour_trials(40, trials, data_seed=2),  # 1,000 trials to fit, and 1,000 to test
        start=[run.model(trained=False) for run in runs],
        untrained=ValueRNN,
        statistics={"R², as in the paper": PAPERS_MEASURE, "R², without noise": il.statistics.regression("belief")},
        baselines={
            f"reservoir, gain {each}": list(map(partial(reservoir, each), range(seeds))) for each in {gain, PAPERS_GAIN}
        },
        lesion_controls=0,
        swaps=True,
        title="Do value RNNs learn beliefs? (simulated)",
    )
    print(report)
    report.save(out / "report.json")
    report.save(out / "report.html")
    report.plot("R², as in the paper", save=out / "figure.png")


if __name__ == "__main__":
    main()
