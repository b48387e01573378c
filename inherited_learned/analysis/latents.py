"""Reading a DisRNN: its bottlenecks, what its latents follow, and their update rules.

Latents are numbered from 1, from the most open to the most closed.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment

from inherited_learned.analysis.findings import Findings
from inherited_learned.models.disrnn import OPEN_BELOW, DisRNN

MOST_DRAWN = 10  # latents that get an update rule
_KINDS_OF_TRIAL, _POINTS = 8, 41


def bottlenecks(model: DisRNN, inputs: Sequence[str]) -> Findings:
    """How open each latent is, and what it reads. `inputs` names the features."""
    order, features = model.order, len(inputs)
    latent, update, choice = (
        part.sigma.detach().numpy() for part in (model.latent, model.update.bottleneck, model.choice.bottleneck)
    )
    sigmas = {
        "latent": latent[order],
        "choice": choice[0, order],
        "update": update[order][:, [*range(features), *(features + order)]],  # (latents, inputs and then latents)
    }
    metrics = {f"latent_{k}/sigma": value for k, value in enumerate(sigmas["latent"], start=1)}
    for k in range(model.open_latents):
        metrics[f"latent_{k + 1}/choice_sigma"] = sigmas["choice"][k]
        opened = sigmas["update"][k] < OPEN_BELOW
        metrics[f"latent_{k + 1}/open_inputs"] = opened.sum()
        metrics[f"latent_{k + 1}/open_stimuli"] = opened[:features][np.char.startswith(inputs, "stimulus")].sum()
    return Findings(
        metrics, {f"sigma/{name}": values for name, values in sigmas.items()} | {"inputs": np.array(inputs)}
    )


def correlations(latents: np.ndarray, variables: Mapping[str, np.ndarray]) -> np.ndarray:
    """(latents, variables): Pearson's r, or NaN where either is constant."""
    left, right = (
        part - part.mean(axis=0) for part in (latents.astype(float), np.array([*variables.values()], dtype=float).T)
    )
    varies = np.outer(np.ptp(left, axis=0) > 0, np.ptp(right, axis=0) > 0)
    return (
        left.T @ right / np.where(varies, np.outer(np.linalg.norm(left, axis=0), np.linalg.norm(right, axis=0)), np.nan)
    )


def strength_within(
    latents: np.ndarray, variables: Mapping[str, np.ndarray], parts: Sequence[np.ndarray]
) -> np.ndarray:
    """The mean |r| over some masks of the steps. With new stimuli a code is free to change its sign."""
    found = [correlations(latents[part], {name: each[part] for name, each in variables.items()}) for part in parts]
    return np.abs(found).mean(axis=0)


def matched(r: np.ndarray) -> np.ndarray:
    """(variables,): each one's |r| with a latent of its own, in the best pairing. It is 0 where none is left."""
    strength, found = np.nan_to_num(np.abs(r)), np.zeros(r.shape[1])
    rows, columns = linear_sum_assignment(strength, maximize=True)
    found[columns] = strength[rows, columns]
    return found


@torch.no_grad()
def update_rules(
    model: DisRNN, observations: np.ndarray, states: np.ndarray, inputs: Sequence[str]
) -> dict[str, np.ndarray]:
    """Each open latent's next value against its present one, on the commonest kinds of trial that it can tell apart.

    The other latents stay at their medians, except that the one that it reads most clearly is set low and high.
    """
    sigma, order = model.update.bottleneck.sigma.numpy(), model.order[: model.open_latents]
    rules: dict[str, np.ndarray] = {}
    for number, latent in enumerate(order[:MOST_DRAWN], start=1):
        read = np.flatnonzero(sigma[latent, : len(inputs)] < OPEN_BELOW)
        _, examples, counts = np.unique(observations[:, read], axis=0, return_index=True, return_counts=True)
        trials = observations[examples[np.sort(np.argsort(-counts, kind="stable")[:_KINDS_OF_TRIAL])]]
        from_others = np.where(order == latent, np.inf, sigma[latent, len(inputs) + order])
        levels = (10, 90) if from_others.min() < OPEN_BELOW else (50,)
        other = order[from_others.argmin()]
        before = np.tile(np.median(states, axis=0), (len(levels), len(trials), _POINTS, 1))
        before[..., other] = np.percentile(states[:, other], levels)[:, None, None]
        before[..., latent] = np.linspace(states[:, latent].min(), states[:, latent].max(), _POINTS)
        seen = np.broadcast_to(trials[:, None], (*before.shape[:3], len(inputs)))
        after = model.updated(*(torch.tensor(part.reshape(-1, part.shape[-1])).float() for part in (seen, before)))
        rules |= {
            f"rule_{number}/before": before[0, 0, :, latent],
            f"rule_{number}/after": after[:, latent].numpy().reshape(before.shape[:3]),  # (levels, trials, points)
            f"rule_{number}/trials": np.array([_describe(trial, read, inputs) for trial in trials]),
            f"rule_{number}/other": np.array(from_others.argmin() + 1),
        }
    return rules


def _describe(trial: np.ndarray, read: np.ndarray, inputs: Sequence[str]) -> str:
    named = [inputs[k] if trial[k] == 1 else f"{inputs[k]} = {trial[k]:.3g}" for k in read if trial[k]]
    return ", ".join(named) or ("its inputs all 0" if len(read) else "any trial")
