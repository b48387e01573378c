"""Reading a DisRNN: its bottlenecks, what its latents follow, and their update rules.

Latents are numbered from 1, from the most open to the most closed.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment

from inherited_learned.analysis.findings import Findings
from inherited_learned.analysis.learning_curves import MOST_SESSIONS
from inherited_learned.data.episodes import Episodes
from inherited_learned.models.disrnn import OPEN_BELOW, DisRNN

MOST_DRAWN = 10  # latents that get an update rule
_KINDS_OF_TRIAL, _POINTS = 8, 41
_MOST_LEVELS = 8  # of an input that is not taken for a continuous one
_NAMED_FROM, _WORTH_NAMING = 0.5, 0.15  # the r² that a name needs, and what a second variable must add to it

Node = tuple[str, str]  # `input`, `latent` or `output`, and its name or number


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
    heads = {"choice": choice} | ({"signal": model.signal.bottleneck.sigma.detach().numpy()} if model.signal else {})
    if model.signal:
        sigmas["signal"] = heads["signal"][0, order]
    if model.subjects:
        sigmas["embedding"] = model.subjects.bottleneck.sigma.detach().numpy()
    for name, sigma in heads.items():  # for the embedding, and then for the trial's own outcomes
        sigmas |= {f"{name}_inputs": sigma[0, len(order) :]} if sigma.shape[1] > len(order) else {}
    metrics = {f"latent_{k}/sigma": value for k, value in enumerate(sigmas["latent"], start=1)}
    for k in range(model.open_latents):
        metrics[f"latent_{k + 1}/choice_sigma"] = sigmas["choice"][k]
        opened = sigmas["update"][k] < OPEN_BELOW
        metrics[f"latent_{k + 1}/open_inputs"] = opened.sum()
        metrics[f"latent_{k + 1}/open_stimuli"] = opened[:features][np.char.startswith(inputs, "stimulus")].sum()
    return Findings(
        metrics, {f"sigma/{name}": values for name, values in sigmas.items()} | {"inputs": np.array(inputs)}
    )


def open_edges(arrays: Mapping[str, np.ndarray]) -> dict[tuple[Node, Node], float]:
    """The sigma of each open bottleneck between open parts, from the arrays of `bottlenecks`.

    The stimuli that one latent reads make a single edge, with the lowest of their sigmas.
    """
    names, opened = arrays["inputs"].tolist(), int((arrays["sigma/latent"] < OPEN_BELOW).sum())
    latents = [("latent", str(k + 1)) for k in range(opened)]
    embedding = arrays.get("sigma/embedding", np.empty(0))
    dimensions = names[len(names) - len(embedding) :]
    shut = {name for name, sigma in zip(dimensions, embedding, strict=True) if sigma >= OPEN_BELOW}
    outcomes = [name.replace("last", "this trial's", 1) for name in names]
    readers = {node: (names, *np.split(arrays["sigma/update"][k], [len(names)])) for k, node in enumerate(latents)}
    for head in ("choice", "signal"):
        if f"sigma/{head}" in arrays:
            further = arrays.get(f"sigma/{head}_inputs", np.empty(0))
            readers["output", head] = [*dimensions, *outcomes], further, arrays[f"sigma/{head}"]
    edges: dict[tuple[Node, Node], float] = {}
    for target, (inputs, from_inputs, from_latents) in readers.items():
        read = {name: sigma for name, sigma in zip(inputs, from_inputs, strict=False) if sigma < OPEN_BELOW}
        if len(stimuli := [name for name in read if name.startswith("stimulus ")]) > 1:
            listed = ", ".join(name.removeprefix("stimulus ") for name in stimuli)
            read[f"stimuli {listed}" if len(stimuli) <= 8 else f"{len(stimuli)} stimuli"] = min(map(read.pop, stimuli))
        sources = {("input", name): sigma for name, sigma in read.items() if name not in shut}
        sources |= dict(zip(latents, from_latents, strict=False))
        edges |= {(source, target): float(sigma) for source, sigma in sources.items() if sigma < OPEN_BELOW}
    return edges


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


def session_masks(episodes: Episodes) -> list[np.ndarray]:
    """A mask of the trials of each session. If there are too many sessions, one mask of all the trials."""
    session = episodes.labels["session"]
    if len(numbers := np.unique(session)) > MOST_SESSIONS:
        return [np.ones(episodes.steps, dtype=bool)]
    return [session == number for number in numbers]


def latent_names(latents: np.ndarray, variables: Mapping[str, np.ndarray], sessions: Sequence[np.ndarray]) -> list[str]:
    """For each latent the variable that it follows, or the two that it mixes, if they explain half of its variance."""
    words = [name.replace("_", " ") for name in variables]
    overall = np.nan_to_num(correlations(latents, variables))
    within = np.nan_to_num(strength_within(latents, variables, sessions))
    among = np.nan_to_num(correlations(np.column_stack(list(variables.values())), variables))
    found = []
    for r, in_sessions in zip(overall, within, strict=True):
        best = np.abs(r).argmax()
        added = (r - r[best] * among[best]) ** 2 / np.maximum(1 - among[best] ** 2, 1e-6)  # each one's further r²
        alone, paired, apart = r[best] ** 2, r[best] ** 2 + added.max(), in_sessions.max() ** 2
        if apart >= max(alone + _WORTH_NAMING, _NAMED_FROM):
            found.append(f"{words[in_sessions.argmax()]}, within sessions (|r| = {apart**0.5:.2f})")
        elif paired >= max(alone + _WORTH_NAMING, _NAMED_FROM):
            found.append(f"{words[best]} and {words[added.argmax()]} (R = {paired**0.5:.2f})")
        elif alone >= _NAMED_FROM:
            found.append(f"{words[best]} (r = {r[best]:.2f})")
        else:
            found.append(f"unnamed; nearest is {words[best]} (r = {r[best]:.2f})")
    return found


def coarse(observations: np.ndarray, levels: int) -> np.ndarray:
    """With each continuous column cut at its quantiles, and each of its values replaced by its part's median."""
    found = observations.copy()
    for column in found.T:
        if len(np.unique(column)) > _MOST_LEVELS:
            parts = np.searchsorted(np.quantile(column, np.arange(1, levels) / levels), column)
            for part in np.unique(parts):
                column[parts == part] = np.median(column[parts == part])
    return found


def matched(r: np.ndarray) -> np.ndarray:
    """(variables,): each one's |r| with a latent of its own, in the best pairing. It is 0 where none is left."""
    strength, found = np.nan_to_num(np.abs(r)), np.zeros(r.shape[1])
    rows, columns = linear_sum_assignment(strength, maximize=True)
    found[columns] = strength[rows, columns]
    return found


@torch.no_grad()
def update_rules(
    model: DisRNN, observations: np.ndarray, states: np.ndarray, inputs: Sequence[str], divisors: np.ndarray
) -> dict[str, np.ndarray]:
    """Each open latent's next value against its present one, on the commonest kinds of trial that it can tell apart.

    The other latents stay at their medians, except that the one that it reads most clearly is set low and high.
    So is a continuous input. The observations times `divisors` are in the user's units.
    """
    observations = coarse(observations, 2)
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
            f"rule_{number}/trials": np.array([_describe(trial * divisors, read, inputs) for trial in trials]),
            f"rule_{number}/other": np.array(from_others.argmin() + 1),
        }
    return rules


def _describe(trial: np.ndarray, read: np.ndarray, inputs: Sequence[str]) -> str:
    named = [inputs[k] if trial[k] == 1 else f"{inputs[k]} = {trial[k]:.3g}" for k in read if trial[k]]
    return ", ".join(named) or ("its inputs all 0" if len(read) else "any trial")
