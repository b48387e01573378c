"""Each trial of a choice task with a network's latents, as a table in the style of a BIDS events file."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from inherited_learned.data.cells import is_number
from inherited_learned.data.choices import AFTER, KEPT, SIGNAL
from inherited_learned.data.spreadsheets import as_text
from inherited_learned.envs.choice_dataset import ChoiceDataset


def latent_table(task: ChoiceDataset, states: Mapping[str, np.ndarray], probabilities: np.ndarray) -> pd.DataFrame:
    """A row's states and probabilities are from after its stimulus, and before its choice and reward."""
    episodes, labels, coding = task.episodes, task.episodes.labels, task.coding
    index, choice = episodes.episode_index, episodes.require_actions()
    groups = pd.Series(np.arange(1, len(episodes) + 1) if episodes.groups is None else episodes.groups)
    own = {
        "participant": groups.to_numpy()[index],
        "episode": groups.groupby(groups).cumcount().to_numpy()[index] + 1,
        "trial": episodes.clock + 1,
        "source": pd.Categorical.from_codes(0 * index, [task.source]),
        "held_out": task.held_out[index].astype(np.int8),
        **({"stimulus": pd.Categorical.from_codes(labels["shown"], coding.stimuli)} if coding.stimuli else {}),
        "choice": pd.Categorical.from_codes(choice, coding.responses),
        "reward": np.where(choice >= 0, labels["reward"], np.float32("nan")),
        **{f"after_{name}": _outcome(labels[AFTER + name], values) for name, values, _ in coding.after},
        **({"signal": labels[SIGNAL]} if SIGNAL in labels else {}),
        **{f"p_{name}": column for name, column in zip(coding.responses, probabilities.T, strict=True)},
        **states,
    }
    kept = {name.removeprefix(KEPT): values for name, values in labels.items() if name.startswith(KEPT)}
    return pd.DataFrame({f"file_{name}" if name in own else name: values for name, values in kept.items()} | own)


def _outcome(values: np.ndarray, categories: tuple[str, ...]) -> np.ndarray | pd.Categorical:
    return pd.Categorical.from_codes(np.nan_to_num(values, nan=-1).astype(int), categories) if categories else values


def to_tsv(table: pd.DataFrame) -> bytes:
    """The table as a file, with `n/a` for gaps, and with no text that a spreadsheet would run."""

    def guarded(value: object) -> object:
        return value if isinstance(value, str) and is_number(value) else "n/a" if value == "" else as_text(value)

    words = {
        name: table[name].astype("category").map(guarded, na_action="ignore")
        for name in table.select_dtypes(exclude="number")
    }
    safe = table.assign(**words).rename(columns=guarded)
    return safe.to_csv(sep="\t", index=False, na_rep="n/a", float_format="%.6g", lineterminator="\n").encode()
