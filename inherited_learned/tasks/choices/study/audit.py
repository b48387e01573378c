"""The audit of a run on a choice task."""

from dataclasses import replace
from typing import Any

import numpy as np

from inherited_learned.auditing.engine import Audit
from inherited_learned.data.episodes import Episodes
from inherited_learned.errors import NothingToAudit
from inherited_learned.runs.policy_audit import Policies, policy_audit
from inherited_learned.tasks.choices.study.study import ChoiceStudy, own_labels

_MOST_TRIALS = 50_000  # from each side of the split; simulated agents make millions


def choice_audit(study: ChoiceStudy, policies: Policies, **options: Any) -> Audit:
    """Of the task's hidden variables, the cognitive model's and the user's labels. `options` go to `policy_audit`."""
    episodes = study.shown
    labels, kinds = choice_labels(study, episodes)
    if not labels:
        raise NothingToAudit("This run has nothing to audit. Set env.model, env.context or env.labels.")
    labelled = replace(episodes, labels=labels)
    by_group = episodes.groups is not None and study.task.split_by == "group"
    return policy_audit(
        policies, labelled, study.task.held_out, labels=kinds, most_steps=_MOST_TRIALS, by_group=by_group, **options
    )


def choice_labels(study: ChoiceStudy, episodes: Episodes) -> tuple[dict[str, np.ndarray], dict[str, str]]:
    """What is audited in these episodes, and the kind of each."""
    labels = {name: episodes.labels[name] for name in ("context", "pair") if name in episodes.labels}
    if (session := episodes.labels["session"]).max() > 0:  # a code may change its sign with each set of stimuli
        last = session == session.max()
        labels |= {f"{name}_last_session": np.where(last, each.astype(int), -1) for name, each in labels.items()}
    kinds = dict.fromkeys(labels, "class")
    for name, values in (study.agent_variables(episodes) | own_labels(episodes)).items():
        words = values.dtype.kind == "U" or len(np.unique(values[:100_000])) == 2
        labels[name] = np.unique(values, return_inverse=True)[1] if words else values
        kinds[name] = "class" if words else "number"
    return labels, kinds
