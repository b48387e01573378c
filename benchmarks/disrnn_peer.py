"""DeepMind's `disentangled-rnns` on our data, for `benchmarks.disrnn` and `benchmarks.disrnn_recovery`.

It runs in that library's own environment: `disrnn_peer.py time|fit DATA.npz SIZES_AS_JSON NUMBER NUMBER`.
"""

import json
import sys
import time
from dataclasses import replace

import numpy as np

WARM_UP, LR = 1000, 5e-3  # with which it recovers the Q-learner


def options_of(sizes: dict, features: int) -> dict:
    """Our `architecture` keys under the library's names."""
    return {
        "obs_size": features,
        "latent_size": sizes["hidden_size"],
        "update_net_n_layers": sizes["update_layers"],
        "update_net_n_units_per_layer": sizes["update_width"],
        "choice_net_n_layers": sizes["choice_layers"],
        "choice_net_n_units_per_layer": sizes["choice_width"],
        "latent_penalty": sizes["latent_penalty"],
        "update_net_obs_penalty": sizes["update_penalty"],
        "update_net_latent_penalty": sizes["update_penalty"],
        "choice_net_latent_penalty": sizes["choice_penalty"],
        "l2_scale": sizes["l2"],
    }


def time_steps(data: str, sizes: dict, batch: int, steps: int) -> None:
    """Print the processor seconds of a training step, and the number of parameters that it uses."""
    import jax
    import optax
    from disentangled_rnns.library import disrnn, multisubject_disrnn, neuro_disrnn, rnn_utils

    arrays = dict(np.load(data))
    xs, ys, options = arrays["xs"], arrays["ys"], options_of(sizes, arrays["xs"].shape[2])
    dataset, loss = rnn_utils.DatasetRNNCategorical, "penalized_categorical"
    unused = sizes["hidden_size"]  # it makes gains for the latent bottleneck, and never applies them
    if "subjects" in arrays:
        xs, network = np.concatenate([arrays["subjects"], xs], axis=2), multisubject_disrnn.MultisubjectDisRnn
        config = multisubject_disrnn.MultisubjectDisRnnConfig(
            **options,
            max_n_subjects=int(arrays["subjects"].max()) + 1,
            subject_embedding_size=sizes["subject_size"],
            subj_penalty=sizes["latent_penalty"],
            update_net_subj_penalty=sizes["update_penalty"],
            choice_net_subj_penalty=sizes["choice_penalty"],
        )
        unused += 2 * sizes["subject_size"]  # likewise for the embedding, whose bias adds nothing
    elif "signal" in arrays:
        ys, network = np.concatenate([ys, arrays["signal"]], axis=2), neuro_disrnn.HkNeuroDisentangledRNN
        dataset, loss = rnn_utils.DatasetRNNMixed, "penalized_hybrid"
        config = neuro_disrnn.DisRnnWNeuralActivityConfig(
            **options,
            neural_activity_net_n_layers=sizes["update_layers"],
            neural_activity_net_n_units_per_layer=sizes["update_width"],
            neural_activity_net_latent_penalty=sizes["choice_penalty"],
        )
    else:
        network, config = disrnn.HkDisentangledRNN, disrnn.DisRnnConfig(**options)
    stamps = []

    class Stamped(dataset):
        def __next__(self) -> dict:
            stamps.append(time.process_time())
            return super().__next__()

    # Logging each loss makes every step finish before the next batch is drawn.
    parameters, _, _ = rnn_utils.train_network(
        lambda: network(config),
        Stamped(xs, ys, batch_size=batch, n_classes=2),
        None,
        opt=optax.adam(LR),
        loss=loss,
        n_steps=steps + 2,
        log_losses_every=1,
        report_progress_by="none",
    )
    print(np.median(np.diff(stamps[-steps:])), sum(leaf.size for leaf in jax.tree.leaves(parameters)) - unused)


def fit(data: str, sizes: dict, seed: int, steps: int) -> None:
    """Warm up and train as the library's example does. Replace the file by the held-out states and logits."""
    import jax
    import optax
    from disentangled_rnns.library import disrnn, rnn_utils

    arrays = dict(np.load(data))
    config = disrnn.DisRnnConfig(**options_of(sizes, arrays["xs"].shape[2]))
    noiseless, parameters = replace(config, noiseless_mode=True, l2_scale=0), None
    rng = np.random.default_rng(seed)
    dataset = rnn_utils.DatasetRNNCategorical(arrays["xs"], arrays["ys"], batch_size=64, n_classes=2, rng=rng)
    for each, count in (noiseless, WARM_UP), (config, steps - WARM_UP):
        parameters, _, _ = rnn_utils.train_network(
            lambda each=each: disrnn.HkDisentangledRNN(each),
            dataset,
            None,
            opt=optax.adam(LR),
            random_key=jax.random.PRNGKey(seed),
            params=parameters,
            loss="penalized_categorical",
            n_steps=count,
            report_progress_by="none",
        )
    outputs, states = rnn_utils.eval_network(lambda: disrnn.HkDisentangledRNN(noiseless), parameters, arrays["held_xs"])
    sigma = disrnn.reparameterize_sigma(parameters["hk_disentangled_rnn"]["latent_sigma_params"])
    np.savez(data, logits=outputs[..., :2], states=states, sigma=sigma)


if __name__ == "__main__":
    {"time": time_steps, "fit": fit}[sys.argv[1]](sys.argv[2], json.loads(sys.argv[3]), *map(int, sys.argv[4:]))
