"""Step 2: reference models, which say what can be had without learning a recurrent network."""

from dataclasses import replace

import numpy as np
from scipy.stats import entropy, rankdata

from inherited_learned.analysis.baselines import histories, tuned_lookup
from inherited_learned.analysis.filters import first_order_chain, run_filter, second_order_chain, transition_diversity
from inherited_learned.analysis.findings import Findings, prefixed, stretches
from inherited_learned.analysis.geometry import mean_by
from inherited_learned.data.splits import hold_out_fraction
from inherited_learned.tasks.maze.study.labels import MOST_CLASSES_LISTED
from inherited_learned.tasks.maze.study.study import Study
from inherited_learned.training.targets import empirical_policy, score_actions


def encoding_facts(study: Study) -> Findings:
    """How the encoding groups the nodes, and how much of their depth it gives away."""
    maze, classes = study.task.maze, study.task.classes
    metrics = {"nodes": maze.nodes, "classes": classes.max() + 1, **transition_diversity(maze, classes)._asdict()}
    by_class = mean_by(ranks := rankdata(maze.depth), classes, classes.max() + 1)[classes]
    metrics["depth_correlation_ratio"] = by_class.std() / ranks.std()
    for k in range(classes.max() + 1 if classes.max() < MOST_CLASSES_LISTED else 0):
        depths = maze.depth[classes == k]
        metrics |= prefixed(f"class_{k}", {"nodes": len(depths), "nearest": depths.min(), "farthest": depths.max()})
    return Findings(prefixed("encoding", metrics))


def policies_and_filters(study: Study) -> Findings:
    """The counted policies and the belief filters, on the validation steps."""
    task, sequences = study.task, study.validation
    maze, classes = task.maze, task.classes
    nodes, actions = sequences.labels["node"], sequences.require_actions()
    first = first_order_chain(maze, task.train, pseudocount=study.pseudocount)
    second = second_order_chain(maze, task.train, pseudocount=study.pseudocount)
    seen, shape = classes[task.train.labels["node"]], (classes.max() + 1, maze.actions)
    memoryless = empirical_policy(seen, task.train.require_actions(), shape, pseudocount=study.pseudocount)
    metrics = {
        "reference/uniform/ll_bits": -np.log2(maze.actions),
        "reference/uniform/accuracy": 1 / maze.actions,
        **prefixed("reference/memoryless", score_actions(memoryless[classes[nodes]], actions)._asdict()),
        "reference/memoryless/node_guess": (1 / np.bincount(classes))[classes[nodes]].mean(),
        **prefixed("reference/full_state", score_actions(first.policy[nodes], actions)._asdict()),
        "reference/full_state/entropy_bits": entropy(first.policy, base=2, axis=1).mean(),
    }
    if "agent_probability" in sequences.labels:
        metrics["reference/agent/ll_bits"] = np.log2(sequences.labels["agent_probability"]).mean()
    for name, chain in (("observations", first), ("actions", first), ("second_order", second)):
        filtered = run_filter(chain, classes, sequences, sees_actions=name == "actions")
        metrics[f"filter/{name}/accuracy"] = (filtered.node == nodes).mean()
        metrics[f"filter/{name}/ll_bits"] = score_actions(filtered.action_probabilities, actions).ll_bits
        metrics[f"filter/{name}/entropy_bits"] = filtered.entropy_bits.mean()
        for stretch, mask in stretches(sequences.clock).items():
            metrics[f"filter/{name}/accuracy/{stretch}"] = (filtered.node == nodes)[mask].mean()
            metrics[f"filter/{name}/entropy_bits/{stretch}"] = filtered.entropy_bits[mask].mean()
    return Findings(metrics)


def by_group(study: Study) -> Findings:
    """The trained policy on each mouse's own validation steps."""
    policy, actions = study.replays["trained"].outputs(), study.validation.require_actions()
    metrics: dict[str, float] = {}
    for name, mask in study.group_steps.items():
        metrics |= prefixed(name, {**score_actions(policy[mask], actions[mask])._asdict(), "steps": mask.sum()})
    return Findings(
        metrics | {"data/share_at_start": np.isin(study.task.episodes.labels["node"], study.task.maze.starts).mean()}
    )


def recent_observations(study: Study, window: int) -> tuple[np.ndarray, np.ndarray]:
    """The observation classes of the last `window` steps, at each training and each validation step."""
    train, test = (
        histories(study.task.classes[part.labels["node"]], part.clock, window)
        for part in (study.train, study.validation)
    )
    return train, test


def fitted_to_actions(study: Study) -> Findings:
    """The look-up table, and the untrained network with a linear read-out. Both see the real actions."""
    count, taken = study.task.maze.actions, study.train.require_actions()
    past, test_past = recent_observations(study, study.settings.lookup_window)
    chances = tuned_lookup(past, taken, study.task.train.episode_index, test_past, count)
    metrics = prefixed("reference/lookup", score_actions(chances, study.validation.require_actions())._asdict())
    if action := study.audit.plan.action:
        (readout,) = study.losses("untrained", [action])
        scores = {"ll_bits": -readout.by_unit.sum() / len(readout.right), "accuracy": readout.right.mean()}
        metrics |= prefixed("reference/untrained_readout", scores)
        metrics |= {} if readout.converged else {"unconverged/reference/untrained_readout": 1}
    return Findings(metrics)


def spread_over_splits(study: Study) -> Findings:
    """How far the policies and filters move when other episodes, as many as before, are held out."""
    count, fraction = len(study.task.episodes), study.task.held_out.mean()
    repeats = []
    for seed in study.rng("splits").integers(2**32, size=study.settings.splits):
        task = replace(study.task, held_out=hold_out_fraction(count, fraction, seed))
        repeats.append(policies_and_filters(replace(study, task=task)).metrics)
    metrics = {"splits/count": float(len(repeats))}
    for name in repeats[0]:
        if name.endswith(("ll_bits", "accuracy")) and not name.startswith("reference/uniform"):
            values = np.array([repeat[name] for repeat in repeats])
            metrics |= {f"splits/{name}/mean": values.mean(), f"splits/{name}/sd": values.std(ddof=1)}
    return Findings(metrics)
