"""The runs' names in MLflow, whose table shows only their start: what tells a run from the others goes first."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from inherited_learned.errors import InputError
from inherited_learned.runs.storage.folder import Manifest, run_folders
from inherited_learned.runs.tracking.store import Store, experiment_of

if TYPE_CHECKING:
    from mlflow.entities import Run

NAME = "run.name"  # the tag that holds the name that `status` shows
_SHOWN = "run.shown"  # the last name that we gave, by which one that a user gave is recognised
VISIBLE = 18  # characters that fit in the name's column at its default width
_LONGEST = 250  # MLflow's limit
_GROUPS = ("architecture", "env", "encoding")


def names_by_experiment(output_dir: Path) -> dict[str, dict[str, str]]:
    """`shown_names` for the folder's runs in each experiment."""
    manifests = defaultdict(list)
    for folder in run_folders(output_dir):
        with suppress(InputError, OSError):
            manifests[experiment_of(folder)].append(folder.manifest())
    return {experiment: shown_names(some) for experiment, some in manifests.items()}


def shown_names(manifests: Sequence[Manifest]) -> dict[str, str]:
    """By identity, names that differ within their first `VISIBLE` characters, as `s0 lr=0.01 | ` and the full name.

    Where the varied keys are too long for that they are abbreviated, and then the identity's start is put before them.
    """
    keys = _varied_keys(manifests)
    leads = [_spelled_out(manifest, keys) for manifest in manifests]
    if _clashes(leads):
        leads = [_abbreviated(manifest, keys) for manifest in manifests]
    clashes = _clashes(leads)
    digits = 4
    while len({each.identity[:digits] for each in manifests}) < len({each.identity for each in manifests}):
        digits += 1
    names = {}
    for manifest, lead in zip(manifests, leads, strict=True):
        if lead[:VISIBLE] in clashes:
            lead = f"{manifest.identity[:digits]} {lead}".strip()
        name = f"{lead} | {manifest.name}" if lead else manifest.name
        names[manifest.identity] = name[:_LONGEST]
    return names


def rename(store: Store, run: "Run", manifest: Manifest, name: str) -> None:
    """Give the run this name, unless someone has renamed it in the UI."""
    from mlflow.entities import RunTag

    tags = {NAME: manifest.name}
    if run.info.run_name == run.data.tags.get(_SHOWN, manifest.name):
        tags |= {"mlflow.runName": name, _SHOWN: name}
    if not tags.items() <= run.data.tags.items():
        store.client.log_batch(run.info.run_id, tags=[RunTag(key, value) for key, value in tags.items()])


def first_tags(manifest: Manifest, name: str) -> dict[str, str]:
    """Those of a run that is created with this name."""
    return {NAME: manifest.name, _SHOWN: name}


def _varied_keys(manifests: Sequence[Manifest]) -> list[str]:
    """The seed, the groups, and then the overrides from the most varied to the least."""
    overridden = sorted({key for manifest in manifests for key in manifest.changes | manifest.swept})
    counts = {}
    for key in ("seed", *_GROUPS, *overridden):
        counts[key] = len({json.dumps(each.params[key]) for each in manifests if key in each.params})
    overridden.sort(key=lambda key: -counts[key])
    return [key for key in ("seed", *_GROUPS, *overridden) if counts[key] > 1]


def _spelled_out(manifest: Manifest, keys: list[str]) -> str:
    words = []
    for key in keys:
        if key == "seed":
            words.append(f"seed{manifest.params[key]}")
        elif key in _GROUPS:
            words.append(manifest.params[key])
        elif key in manifest.params:
            words.append(f"{key.rpartition('.')[2]}={_value(manifest, key)}")
    return " ".join(words)


def _abbreviated(manifest: Manifest, keys: list[str]) -> str:
    """Without the keys that this run leaves at their defaults."""
    words = []
    for key in keys:
        if key == "seed":
            words.append(f"s{manifest.params[key]}")
        elif key in _GROUPS:
            words.append(manifest.params[key][:4])
        elif key in manifest.changes | manifest.swept:
            words.append(f"{_initials(key)}={_value(manifest, key)}")
    return " ".join(words)


def _initials(key: str) -> str:
    """`hs` for architecture.hidden_size, and `ep` for train.epochs."""
    parts = key.rpartition(".")[2].strip("_").split("_")
    if len(parts) == 1:
        return parts[0][:2]
    return "".join(part[:1] for part in parts)


def _value(manifest: Manifest, key: str) -> str:
    """Of a path, only the file's name."""
    return str(manifest.params[key]).rpartition("/")[2]


def _clashes(leads: list[str]) -> set[str]:
    counts = Counter(lead[:VISIBLE] for lead in leads)
    return {start for start, count in counts.items() if count > 1}
