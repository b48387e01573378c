"""A user's own code, as against an installed library: its files, their digest, and its part in a traceback."""

import ast
import hashlib
import importlib
import importlib.util
import sys
import sysconfig
import traceback
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from inherited_learned.components.catalog import PACKAGE

_imported: dict[Path, bytes] = {}  # what each own file held when this process imported it


def is_own(path: Path) -> bool:
    """Whether a path lies outside this package, the standard library and the installed libraries."""
    installed = {"site-packages", "dist-packages"} & set(path.parts)
    return not (installed or path.is_relative_to(PACKAGE) or path.is_relative_to(sysconfig.get_path("stdlib")))


def own_folders() -> tuple[str, ...]:
    """The folders on Python's path that hold no installed library. A worker needs them to import the same code."""
    return tuple(str(path) for entry in sys.path if (path := Path(entry).absolute()).is_dir() and is_own(path))


def own_files(dotted: str) -> dict[str, Path]:
    """By module: the user's own files that importing this name runs, and those of their own that they import."""
    found: dict[str, Path] = {}
    waiting = [] if dotted.startswith(f"{PACKAGE.name}.") else [dotted]
    while waiting:
        for module, path in _modules_along(waiting.pop()):
            if module not in found and is_own(path):
                found[module] = path
                waiting += _imports_in(module, path)
    return found


def digest_of(files: Mapping[str, Path]) -> str | None:
    """Of their names and contents, wherever they lie. None if there are no files."""
    contents = sorted((module, path.read_bytes()) for module, path in files.items())
    return hashlib.sha256(repr(contents).encode()).hexdigest()[:12] if files else None


def import_target(dotted: str) -> Any:
    """The object with this name. Own modules that were edited since this process imported them are imported anew."""
    files = own_files(dotted)
    contents = {path: path.read_bytes() for path in files.values()}
    if any(_imported.get(path, content) != content for path, content in contents.items()):
        for module, path in files.items():
            sys.modules.pop(module, None)
            Path(importlib.util.cache_from_source(str(path))).unlink(missing_ok=True)  # it is dated to the second
    _imported.update(contents)
    first, *rest = dotted.split(".")
    found = importlib.import_module(first)
    for part in rest:
        if hasattr(found, "__path__") and not hasattr(found, part):
            importlib.import_module(f"{found.__name__}.{part}")
        found = getattr(found, part)
    return found


def own_traceback(error: BaseException) -> str | None:
    """The traceback from the first line of a user's own code, or None if the error did not pass through any."""
    frames = error.__traceback__
    while frames and not _is_own_file(frames.tb_frame.f_code.co_filename):
        frames = frames.tb_next
    if frames is None and not (isinstance(error, SyntaxError) and _is_own_file(error.filename or "")):
        return None
    return "".join(traceback.format_exception(type(error), error, frames)).rstrip()


def _is_own_file(name: str) -> bool:
    return Path(name).is_file() and is_own(Path(name).absolute())


def _modules_along(dotted: str) -> Iterator[tuple[str, Path]]:
    """The file of each package and module in a dotted name, found without running any."""
    module, *rest = dotted.split(".")
    try:
        spec = importlib.util.find_spec(module)
    except (ImportError, ValueError):
        return
    if spec and spec.has_location and spec.origin:
        yield module, Path(spec.origin).absolute()
    folders = [Path(folder).absolute() for folder in (spec and spec.submodule_search_locations) or ()]
    for part in rest:
        module = f"{module}.{part}"
        files = [path for folder in folders for path in (folder / part / "__init__.py", folder / f"{part}.py")]
        if found := next(filter(Path.is_file, files), None):
            yield module, found
        folders = [folder / part for folder in folders]


def _imports_in(module: str, path: Path) -> list[str]:
    """Anywhere in the file, so that an import inside a function counts before it has run."""
    package, names = module if path.name == "__init__.py" else module.rpartition(".")[0], list[str]()
    with suppress(SyntaxError, ValueError):  # Python reports these when it imports the file
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom) and node.level <= len(package and package.split(".")):
                base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                names += [f"{base}.{alias.name}" for alias in node.names]
    return names
