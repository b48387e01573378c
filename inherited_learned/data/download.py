"""Downloads that are checked before they are kept."""

import hashlib
import os
import re
import time
from collections.abc import Callable
from pathlib import Path
from urllib.parse import quote, urlsplit

import platformdirs
import requests
from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress

from inherited_learned.data.files import write_bytes
from inherited_learned.data.tables import MAX_BYTES
from inherited_learned.errors import InputError

DATA_VARIABLE = "INHERITED_LEARNED_DATA"
MIRROR_VARIABLE = "INHERITED_LEARNED_MIRROR"
ATTEMPTS = 3
_GITHUB = "https://raw.githubusercontent.com"


class DownloadError(InputError):
    """A file could not be fetched whole and unchanged."""


def data_folder() -> Path:
    """Where data sets are kept: the folder that the environment names, or the user's cache."""
    named = os.environ.get(DATA_VARIABLE)
    return Path(named).expanduser() if named else platformdirs.user_cache_path("inherited-learned")


def github_url(repository: str, commit: str, path: str) -> str:
    """The address of one file at one commit, on GitHub or on the mirror that the environment names."""
    return _mirrored(f"{_GITHUB}/{repository}/{commit}/{quote(path)}")


def fetch(url: str, sha256: str, name: str) -> Path:
    """The path of a public file, which is downloaded on first use and checked at every use.

    Args:
        url: its address. Choose one that cannot change, such as a commit's. The limit on its size is that of a table.
        sha256: its hash, as `sha256sum` prints it.
        name: its place in the data folder, which is `INHERITED_LEARNED_DATA` or else your cache.

    Examples:
        >>> def treebank():
        ...     commit = "UniversalDependencies/UD_English-EWT/15d613d8447b3478787d4c278730a1e48a945efb"
        ...     sha256 = "531a54ff90d6ab12201c5a50c3e78e6ddac4de69abc4bce5d275d3cd29efe2b6"
        ...     return il.fetch(f"https://raw.githubusercontent.com/{commit}/en_ewt-ud-dev.conllu", sha256, "dev.txt")
    """
    if not (isinstance(sha256, str) and re.fullmatch("[0-9a-fA-F]{64}", sha256)):
        raise InputError(f"sha256 must be 64 hexadecimal digits, as `sha256sum FILE` prints them, not {sha256!r}.")
    if Path(name).is_absolute() or ".." in Path(name).parts or not Path(name).name:
        raise InputError(f"name must lie within the data folder, as 'study/trials.csv' does, not {name!r}.")
    path = data_folder() / name
    if not path.exists():
        try:
            download(_mirrored(url), path, sha256.lower(), digest=_sha256)
        except DownloadError as error:
            raise DownloadError(f"{error} Try again, or save {url} as {path} yourself.") from None
    elif path.is_dir() or _sha256(path.read_bytes()) != sha256.lower():
        raise InputError(f"{path} is not the file with that hash. Move it away, and the right one is downloaded.")
    return path


def _mirrored(url: str) -> str:
    if not url.startswith(f"{_GITHUB}/"):
        return url
    return os.environ.get(MIRROR_VARIABLE, _GITHUB).rstrip("/") + url.removeprefix(_GITHUB)


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def git_blob_sha1(content: bytes) -> str:
    """What `git hash-object` prints for a file with these bytes."""
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


def download(url: str, path: Path, expected: str, *, digest: Callable[[bytes], str] = git_blob_sha1) -> None:
    """Save `url` as `path` if its digest is `expected`. Cut connections and server errors are tried again."""
    for attempt in range(ATTEMPTS):
        time.sleep(0.5 * attempt)
        try:
            content = _receive(url, path.name)
        except requests.HTTPError as error:
            status = error.response.status_code
            cause = f"the server answered {status}"
            if status < 500 and status not in (408, 429):
                break
        except requests.RequestException as error:
            cut = isinstance(error, requests.exceptions.ChunkedEncodingError)
            cause = "the connection was cut" if cut else f"{urlsplit(url).hostname} could not be reached"
        else:
            if (found := digest(content)) == expected:
                write_bytes(path, content)
                return
            cause = f"the file that arrived has the wrong hash, {found}"
    raise DownloadError(f"Could not download {path.name}: {cause}.")


def _receive(url: str, name: str) -> bytes:
    console = Console(stderr=True)
    content = bytearray()
    with (
        requests.get(url, stream=True, timeout=(10, 30)) as response,
        Progress("{task.description}", BarColumn(), DownloadColumn(), console=console) as progress,
    ):
        response.raise_for_status()
        task = progress.add_task(name, total=int(response.headers.get("Content-Length", 0)) or None)
        for block in response.iter_content(2**16):
            content += block
            progress.update(task, completed=len(content))
            if len(content) > MAX_BYTES:
                raise DownloadError(f"Could not download {name}: it is over the limit of {MAX_BYTES >> 20} MB.")
    return bytes(content)
