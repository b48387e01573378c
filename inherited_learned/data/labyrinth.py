"""Find the real mice on disk, or fetch them."""

import logging
from collections.abc import Mapping
from itertools import groupby
from pathlib import Path
from urllib.parse import quote

from inherited_learned.data.bouts import Bout, nodes_sha256, read_csv, read_tf
from inherited_learned.data.download import (
    DATA_VARIABLE,
    DownloadError,
    data_folder,
    download,
    git_blob_sha1,
    github_url,
)
from inherited_learned.data.labyrinth_manifest import COMMIT, FOLDER, MICE, REPOSITORY, Mouse
from inherited_learned.data.tables import read_limited
from inherited_learned.errors import InputError

log = logging.getLogger(__name__)

COHORTS = ("restricted", "unrestricted")


def load_cohort(cohort: str, *, mice: Mapping[str, Mouse] = MICE, charset: str | None = None) -> list[Bout]:
    """A cohort's bouts from `bouts.csv` if the data folder has one, and otherwise from the originals."""
    folder = data_folder() / "labyrinth"
    if (folder / "bouts.csv").exists():
        return read_cohort(folder / "bouts.csv", cohort, charset)
    wanted = {name: mouse for name, mouse in sorted(mice.items()) if mouse.cohort == cohort}
    return [bout for name, mouse in wanted.items() for bout in _read_original(folder / "raw", name, mouse, wanted)]


def read_cohort(path: Path, cohort: str, charset: str | None = None) -> list[Bout]:
    """A cohort's bouts from a CSV. With no cohort column, mice that we do not know are all taken."""
    bouts = read_csv(path, charset)
    known = {name: mouse.cohort for name, mouse in MICE.items()}
    for bout in bouts:
        if bout.cohort not in (None, *COHORTS):
            raise bout.error(0, f"the cohort is {bout.cohort!r}. Use {' or '.join(COHORTS)}, or drop the column.")
    chosen = [bout for bout in bouts if (bout.cohort or known.get(bout.mouse, cohort)) == cohort]
    if not chosen:
        raise InputError(f"{path} has no mouse of the {cohort} cohort. Set env.cohort to the one that it holds.")
    return chosen


def is_published(bouts: list[Bout], cohort: str) -> bool:
    """Whether these are exactly the published bouts of the cohort."""
    found = {name: nodes_sha256(own) for name, own in groupby(bouts, key=lambda bout: bout.mouse)}
    return found == {name: mouse.nodes_sha256 for name, mouse in MICE.items() if mouse.cohort == cohort}


def _read_original(folder: Path, name: str, mouse: Mouse, wanted: Mapping[str, Mouse]) -> list[Bout]:
    path = folder / f"{name}-tf"
    if not path.exists():
        try:
            folder.mkdir(parents=True, exist_ok=True)
            download(github_url(REPOSITORY, COMMIT, f"{FOLDER}/{path.name}"), path, mouse.file_sha1)
        except (DownloadError, OSError) as error:
            missing = ", ".join(f"{other}-tf" for other in wanted if not (folder / f"{other}-tf").exists())
            raise DownloadError(
                f"{error}\nGet {missing}\n"
                f"  from https://github.com/{REPOSITORY}/tree/{COMMIT}/{quote(FOLDER)}\n"
                f"  and put them in {folder}\n"
                f"Or set {DATA_VARIABLE} to a folder with labyrinth/bouts.csv, or try env.data=simulated."
            ) from error
    elif git_blob_sha1(read_limited(path)) != mouse.file_sha1:
        raise InputError(f"{path} has the wrong hash, so it is damaged or another version. Remove it to fetch it anew.")
    bouts = read_tf(path, mouse.cohort)
    if nodes_sha256(bouts) != mouse.nodes_sha256:
        log.warning(
            "Warning: %s is the authors' file, but its nodes differ from the converted copy that our hashes come "
            "from. It is used, and runs on it are marked as custom data. Please report this.",
            path,
        )
    return bouts
