"""Seconds for a training step of DeepMind's `disentangled-rnns`, for `benchmarks.disrnn`."""

import json
import sys
import time

import numpy as np


def main(data: str, sizes: dict, batch: int, steps: int) -> None:
    import jax
    import optax
    from disentangled_rnns.library import disrnn, rnn_utils

    with np.load(data) as arrays:
        xs, ys = arrays["xs"], arrays["ys"]
    config = disrnn.DisRnnConfig(
        obs_size=xs.shape[2],
        latent_size=sizes["hidden_size"],
        update_net_n_layers=sizes["update_layers"],
        update_net_n_units_per_layer=sizes["update_width"],
        choice_net_n_layers=sizes["choice_layers"],
        choice_net_n_units_per_layer=sizes["choice_width"],
        latent_penalty=sizes["latent_penalty"],
        update_net_obs_penalty=sizes["update_penalty"],
        update_net_latent_penalty=sizes["update_penalty"],
        choice_net_latent_penalty=sizes["choice_penalty"],
        l2_scale=sizes["l2"],
    )
    stamps = []

    class Stamped(rnn_utils.DatasetRNNCategorical):
        def __next__(self) -> dict:
            stamps.append(time.perf_counter())
            return super().__next__()

    # Logging each loss makes every step finish before the next batch is drawn.
    parameters, _, _ = rnn_utils.train_network(
        lambda: disrnn.HkDisentangledRNN(config),
        Stamped(xs, ys, batch_size=batch, n_classes=2),
        None,
        opt=optax.adam(5e-3),
        loss="penalized_categorical",
        n_steps=steps + 2,
        log_losses_every=1,
        report_progress_by="none",
    )
    unused = config.latent_size  # it makes gains for the latent bottleneck, and never applies them
    print(np.median(np.diff(stamps[-steps:])), sum(leaf.size for leaf in jax.tree.leaves(parameters)) - unused)


if __name__ == "__main__":
    main(sys.argv[1], json.loads(sys.argv[2]), *map(int, sys.argv[3:]))
