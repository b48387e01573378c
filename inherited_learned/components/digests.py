"""Digests of what a user's component depends on: its code, and the files that its keys name.

They change with what could change a result, and not with a comment, a docstring, the layout or the line endings.
"""

import ast
import glob
import hashlib
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

DIGITS = 16
_LARGEST_TEXT_BYTES = 2**26  # a larger file counts byte for byte
_IDLE_FIELDS = ("ctx", "kind", "type_comment", "type_ignores")  # of a syntax tree's nodes


def code_digest(contents: Mapping[str, bytes]) -> str | None:
    """Of some modules' names and code. None if there are no modules."""
    return _digest({module: _meaning(content) for module, content in contents.items()})


def files_digest(files: Mapping[str, Path]) -> str | None:
    """Of some files' names and contents. None if there are no files."""
    return _digest({name: file_digest(path) for name, path in files.items()})


def file_digest(path: Path) -> str:
    """Of one file's contents; empty if it is gone. A file is read once, however many runs name it."""
    if not path.is_file():
        return ""
    status = path.stat()
    return _hashed(path, status.st_size, status.st_ctime_ns)


def named_files(options: Mapping[str, Any], roots: Sequence[Path], *, in_folders: bool) -> dict[str, Path]:
    """The files that these options name, by a path or a pattern such as `rates/*.npy`.

    roots: the folders that a relative path may start from. The first in which it names anything counts.
    in_folders: whether an option that names a folder stands for the files in it.

    Each file is listed under the option's text and its own place below that, so no listing depends on the roots.
    """
    found: dict[str, Path] = {}
    for text in _texts(options):
        for root in roots:
            if files := dict(_files_at(text, root, in_folders=in_folders)):
                found |= files
                break
    return found


def _digest(parts: Mapping[str, str]) -> str | None:
    if not parts:
        return None
    return hashlib.sha256(ascii(sorted(parts.items())).encode()).hexdigest()[:DIGITS]


@lru_cache(maxsize=1024)
def _meaning(content: bytes) -> str:
    """The digest of a module's syntax tree, or of its bytes if it has none, as a compiled extension does not."""
    with suppress(SyntaxError, ValueError):
        content = ascii(_plain(ast.parse(content))).encode()
    return hashlib.sha256(content).hexdigest()


def _plain(node: Any) -> Any:
    """A syntax tree as tuples. Empty fields are left out, since each release of Python adds some."""
    if isinstance(node, list):
        return [_plain(each) for each in node if not _is_docstring(each)]
    if isinstance(node, ast.Constant):
        return node.value
    if not isinstance(node, ast.AST):
        return node
    fields = [(name, value) for name, value in ast.iter_fields(node) if name not in _IDLE_FIELDS]
    return type(node).__name__, sorted((name, _plain(value)) for name, value in fields if value not in (None, []))


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant) and isinstance(node.value.value, str)


@lru_cache(maxsize=2**16)
def _hashed(path: Path, size: int, changed: int) -> str:
    """The size and the time of the last change tell the cache when to read the file again."""
    if size > _LARGEST_TEXT_BYTES:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    content = path.read_bytes()
    if path.suffix == ".py":
        return _meaning(content)
    if b"\0" not in content:  # as git tells text
        content = content.replace(b"\r\n", b"\n")
    return hashlib.sha256(content).hexdigest()


def _texts(value: Any) -> Iterator[str]:
    """Each string in an option, however deep in lists and dicts."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping):
        yield from _texts([value[key] for key in sorted(value)])
    elif isinstance(value, list):
        for each in value:
            yield from _texts(each)


def _files_at(text: str, root: Path, *, in_folders: bool) -> Iterator[tuple[str, Path]]:
    given = os.path.expanduser(text)  # noqa: PTH111 (unlike Path's, these take any text without raising)
    path = root / given
    if os.path.isfile(path):  # noqa: PTH113
        yield text, path.resolve()
        return
    if os.path.isdir(path):  # noqa: PTH112
        if not in_folders or root.is_relative_to(path.resolve()):  # such as "", "." and "/"
            return
        root, pattern = path, "**"
    elif "*" in given and Path(given).suffix:
        pattern = given
    else:
        return
    for name in sorted(glob.glob(pattern, root_dir=root, recursive=True)):  # noqa: PTH207 (it skips hidden files)
        if (root / name).is_file() and "__pycache__" not in name:
            yield f"{text}: {name}", (root / name).resolve()
