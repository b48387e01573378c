"""Write a report's files to a folder that may hold a user's own. A file that we did not write is never touched."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

from inherited_learned.data.files import write_bytes
from inherited_learned.errors import InputError

_WRITTEN = ".summary-files"  # a line for each file that we wrote: its name, and after a tab the digest of its contents


def replace_files(folder: Path, files: Mapping[str, bytes]) -> None:
    """Write these files, and remove those of the last report, which must not pass for part of this one.

    A file that has been edited since counts as the user's. If one of theirs is in the way, nothing is written.
    """
    ours = _ours(folder)
    for name, content in files.items():
        path = folder / name
        if path.is_symlink() or (path.exists() and name not in ours and not _holds(path, content)):
            raise InputError(
                f"{path} would be overwritten, and it is not as a summary wrote it. Move it, or name another folder "
                "with out=DIR."
            )
    new = [(name, _digest(content)) for name, content in files.items()]
    _list(folder, [*ours.items(), *new])  # in case this is cut short
    for name, content in files.items():
        write_bytes(folder / name, content)
    for name in ours.keys() - files.keys():
        (folder / name).unlink()
    _list(folder, new)


def _ours(folder: Path) -> dict[str, str]:
    """The files that are still as we wrote them, with their digests."""
    listing = folder / _WRITTEN
    if not listing.is_file():
        return {}
    present = {path.name: path for path in folder.iterdir() if path.is_file() and not path.is_symlink()}
    found = {}
    for line in listing.read_text(encoding="utf-8").splitlines():
        name, _, written = line.partition("\t")
        if name in present:
            digest = _digest(present[name].read_bytes())
            # A list with no digests was finished after its files, so a later file is not one of them.
            if digest == written or (not written and present[name].stat().st_mtime <= listing.stat().st_mtime):
                found[name] = digest
    return found


def _holds(path: Path, content: bytes) -> bool:
    return path.is_file() and path.read_bytes() == content


def _list(folder: Path, entries: list[tuple[str, str]]) -> None:
    write_bytes(folder / _WRITTEN, "".join(f"{name}\t{digest}\n" for name, digest in entries).encode())


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
