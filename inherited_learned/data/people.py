"""Two public data sets of human choices: find them on disk or fetch them, check them, and read them."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

import numpy as np

from inherited_learned.data.choices import Choices, Layout, read_choices
from inherited_learned.data.download import DownloadError, data_folder, download, git_blob_sha1, github_url
from inherited_learned.data.fitzgerald_manifest import PARTICIPANTS
from inherited_learned.data.tables import read_limited
from inherited_learned.data.trials import FILE
from inherited_learned.errors import InputError


@dataclass(frozen=True)
class Preset:
    """A public data set: whose it is, where its files are, and how they are read."""

    credit: str
    repository: str
    commit: str
    files: Mapping[str, str]  # each path in the repository, with its digest
    digest: Callable[[bytes], str]
    layout: Layout


PRESETS = {
    "fitzgerald2017": Preset(
        "FitzGerald, Hämmerer, Friston, Li and Dolan (2017)",
        "OpenNeuroDatasets/ds000222",
        "cea4ab912aba0d8302d4f20af5e8f994a27efec4",
        {f"{name}/beh/{name}_task-reversal_events.tsv": digest for name, digest in PARTICIPANTS.items()},
        git_blob_sha1,
        Layout(
            participant=FILE,
            choice="chose_old",
            reward="outcome",
            stimulus="house_old",
            context="truecond",
            keep=["onset", "duration"],
        ),
    ),
    "dezfouli2019": Preset(
        "Dezfouli, Griffiths, Ramos, Dayan and Balleine (2019)",
        "adezfouli/rnn_beh",
        "99d942f9c6d6232b57b6dbb9f75aad60512740e8",
        {"data/BD/choices_diagno.csv.zip": "4c88203aaa14303adeff1239d19b246a01f69b0376d7cbbed64b996f17fdf928"},
        lambda content: hashlib.sha256(content).hexdigest(),
        # Its `trial` is the episode, and its `choice` is not the key that was pressed.
        Layout(participant="ID", episode=["trial"], choice="key", reward="reward", keep=["diag"]),
    ),
}


def load_people(name: str, presets: Mapping[str, Preset] = PRESETS) -> Choices:
    """A preset's choices. Files that are not on disk are fetched, and all are checked against their digests."""
    preset = presets[name]
    read = read_choices([_file(data_folder() / name, preset, path) for path in preset.files], preset.layout)
    if name != "fitzgerald2017":
        return read
    # With truecond 1, which is context 0, the better response differs from the stimulus. With 2 it is the same.
    labels, files = read.episodes.labels, np.asarray(read.episodes.groups).tolist()
    correct = labels["stimulus"] ^ labels["context"] ^ 1
    groups = np.array([file.partition("_")[0] for file in files])
    return read._replace(episodes=replace(read.episodes, labels={**labels, "correct": correct}, groups=groups))


def _file(folder: Path, preset: Preset, source: str) -> Path:
    path = folder / PurePosixPath(source).name
    if not path.exists():
        try:
            url = github_url(preset.repository, preset.commit, source)
            download(url, path, preset.files[source], digest=preset.digest)
        except (DownloadError, OSError) as error:
            others = " and the files like it" if len(preset.files) > 1 else ""
            raise DownloadError(
                f"{error}\nGet {source}{others}\n  from https://github.com/{preset.repository}/tree/{preset.commit}\n"
                f"  and put them straight in {folder}\nOr try env=bandit, which is simulated."
            ) from error
    elif preset.digest(read_limited(path)) != preset.files[source]:
        raise InputError(f"{path} has the wrong hash, so it is damaged or another version. Remove it to fetch it anew.")
    return path
