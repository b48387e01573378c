"""The latents of several stored DisRNNs, matched on the same trials."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from inherited_learned.analysis.latents import latent_names, session_masks
from inherited_learned.analysis.matching import matching_sets
from inherited_learned.errors import InputError
from inherited_learned.models.disrnn import DisRNN
from inherited_learned.models.disrnn_subjects import with_embeddings
from inherited_learned.models.replay import replay
from inherited_learned.runs.load import StoredRun
from inherited_learned.tasks.choices.study.study import ChoiceStudy
from inherited_learned.tasks.choices.task import ChoiceTask

_MOST_TRIALS = 50_000


def latent_matches(runs: Sequence[StoredRun], least: float) -> pd.DataFrame:
    """A row for each open latent of each run. Those of one `set` match, and it `recurs` if most runs have it."""
    if len(runs) < 2:
        raise InputError("Matching needs two or more runs, such as the seeds or the folds of one sweep.")
    studies = [_study(run) for run in runs]
    first = studies[0].task.episodes
    for run, study in zip(runs, studies, strict=True):
        episodes = study.task.episodes
        same_choices = np.array_equal(episodes.require_actions(), first.require_actions())
        if not (same_choices and np.array_equal(episodes.offsets, first.offsets)):
            raise InputError(
                f"{run.path.name} and {runs[0].path.name} were fitted to different choices, so their latents cannot "
                "be compared trial by trial. Name the folders of runs on one data set."
            )
    order = np.random.default_rng(0).permutation(len(first))
    chosen = np.sort(order[first.lengths[order].cumsum() - first.lengths[order] < _MOST_TRIALS])
    sessions, latents, names = session_masks(first.select(chosen)), [], []
    for study in studies:
        model, episodes = study.model, study.task.episodes.select(chosen)
        assert isinstance(model, DisRNN)
        latents.append(replay(model, with_embeddings(model, episodes)).states[:, model.order[: model.open_latents]])
        names.append(latent_names(latents[-1], study.variables(episodes), sessions))
    rows = [
        (number, len(members), int(2 * len(members) > len(runs)), runs[k].path.name, i + 1, r, strength, names[k][i])
        for number, members in enumerate(matching_sets(latents, sessions, least), start=1)
        for k, i, r, strength in members
    ]
    return pd.DataFrame(rows, columns=["set", "runs", "recurs", "run", "latent", "r", "strength", "follows"])


def _study(run: StoredRun) -> ChoiceStudy:
    task = run.kind
    if not (isinstance(task, ChoiceTask) and isinstance(model := run.model(), DisRNN)):
        raise InputError(f"{run.path.name} is not a DisRNN on a choice task. Leave it out.")
    return task.study(model)
