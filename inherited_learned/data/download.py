"""Downloads that are checked before they are kept."""

import hashlib
import os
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


class DownloadError(InputError):
    """A file could not be fetched whole and unchanged."""


def data_folder() -> Path:
    """Where data sets are kept: the folder that the environment names, or the user's cache."""
    named = os.environ.get(DATA_VARIABLE)
    return Path(named).expanduser() if named else platformdirs.user_cache_path("inherited-learned")


def github_url(repository: str, commit: str, path: str) -> str:
    """The address of one file at one commit, on GitHub or on the mirror that the environment names."""
    host = os.environ.get(MIRROR_VARIABLE, "https://raw.githubusercontent.com").rstrip("/")
    return f"{host}/{repository}/{commit}/{quote(path)}"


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
            if digest(content) == expected:
                write_bytes(path, content)
                return
            cause = "the file that arrived has the wrong hash"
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
