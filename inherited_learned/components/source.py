"""A user's own code, as against an installed library: where it lies, how it is imported, and its part in a traceback.

A run is stored under the digest of the files on the disk, so the modules that it calls must be those very files.
"""

import ast
import importlib
import importlib.util
import sys
import sysconfig
import traceback
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from inherited_learned.components.catalog import PACKAGE
from inherited_learned.errors import InputError

_IMPORTING = ("import_module", "__import__")
_CLOCK_SKEW_SECONDS = 60  # that is allowed between this machine and a file server


class _Version(NamedTuple):
    """A file as it was at one moment."""

    path: Path
    changed: float
    content: bytes


_imported: dict[str, dict[str, _Version]] = {}  # for each own module that we imported: its files as they then were
_config_folders: set[str] = set()  # those that we put on Python's path


def is_own(path: Path) -> bool:
    """Whether a path lies outside this package, the standard library and the installed libraries."""
    return not (_is_installed(path) or path.is_relative_to(PACKAGE) or _is_standard(path))


def own_folders() -> tuple[str, ...]:
    """The folders on Python's path that hold no installed library. A worker needs them to import the same code."""
    return tuple(str(path) for entry in sys.path if (path := Path(entry).absolute()).is_dir() and is_own(path))


def search_first(*folders: str) -> None:
    """Have Python look in these folders before any others but the standard library's."""
    others = [entry for entry in sys.path if entry not in folders]
    standard = [entry for entry in others if _is_standard(Path(entry))]
    sys.path[:] = [*standard, *folders, *(entry for entry in others if entry not in standard)]


def search_current_folder() -> None:
    """As under `python -m`, a module may lie in the current folder. A config folder still comes before it."""
    if not {"", str(Path.cwd())} & set(sys.path):
        first_library = next((at for at, entry in enumerate(sys.path) if _is_installed(Path(entry))), len(sys.path))
        sys.path.insert(first_library, str(Path.cwd()))
    importlib.invalidate_caches()


def use_config_folder(config_dir: Path | None) -> None:
    """Its modules come before any others of the same name. Those of an earlier command's folder come last."""
    earlier = [entry for entry in sys.path if entry in _config_folders]
    sys.path[:] = [*(entry for entry in sys.path if entry not in earlier), *earlier]
    if config_dir is not None:
        folder = str(config_dir.resolve())
        if folder not in sys.path:
            _config_folders.add(folder)
        search_first(folder)


def own_files(dotted: str, *, by_calls: bool = True) -> dict[str, Path]:
    """By module: the user's own files that importing this name runs, and those of their own that they import.

    by_calls: whether `import_module("name")` counts as an import too.
    """
    found: dict[str, Path] = {}
    waiting = [] if dotted.startswith(f"{PACKAGE.name}.") else [dotted]
    while waiting:
        for module, path in _modules_along(waiting.pop()):
            if module not in found and is_own(path):
                found[module] = path
                package = module if path.name == "__init__.py" else module.rpartition(".")[0]
                waiting += _imports_in(path.read_bytes(), package, by_calls)
    return found


def import_target(dotted: str) -> Any:
    """The object with this name. Own modules are imported anew, unless they are known to be what is on the disk."""
    first, *rest = dotted.split(".")
    _require_distinct_name(first)
    files = own_files(dotted)
    versions = {module: _versions_of(own_files(module)) for module in files}
    if not all(_is_current(module, files[module], versions[module]) for module in files):
        for module in files:
            sys.modules.pop(module, None)
    for module in files.keys() - sys.modules.keys():
        with suppress(OSError):  # compiled code is dated only to the second, so it may be of an earlier text
            Path(importlib.util.cache_from_source(str(files[module]))).unlink()
    _imported.update(versions)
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


def _is_installed(path: Path) -> bool:
    return bool({"site-packages", "dist-packages"} & set(path.parts))


def _is_standard(path: Path) -> bool:
    return path.is_relative_to(sysconfig.get_path("stdlib")) and not _is_installed(path)


def _is_own_file(name: str) -> bool:
    return Path(name).is_file() and is_own(Path(name).absolute())


def _versions_of(files: Mapping[str, Path]) -> dict[str, _Version]:
    return {module: _Version(path, path.stat().st_ctime, path.read_bytes()) for module, path in files.items()}


def _is_current(module: str, path: Path, versions: Mapping[str, _Version]) -> bool:
    """Whether an import would give the code in these files, which are the module's and those that it imports."""
    if module not in sys.modules:
        return True
    if _file_of(module) != path.resolve():
        return False
    if module in _imported:
        return _imported[module] == versions
    # The caller imported it, and only a file that is older than this process is sure to be as it was then.
    started = psutil.Process().create_time() - _CLOCK_SKEW_SECONDS
    return all(version.changed < started for version in versions.values())


def _file_of(module: str) -> Path | None:
    name = getattr(sys.modules.get(module), "__file__", None)
    return Path(name).resolve() if name else None


def _require_distinct_name(module: str) -> None:
    """A user's file cannot take the place of a library that Python or this package is using."""
    loaded = _file_of(module)
    if module in sys.stdlib_module_names or (loaded and _is_installed(loaded)):
        for folder in own_folders():
            if (path := Path(folder, f"{module}.py")).is_file():
                raise InputError(f"{path} has the name of a library that is in use. Rename it, and its `_target_`.")


def _spec_of(module: str) -> ModuleSpec | None:
    """Where an import would find a top-level module now, whatever was imported under that name before."""
    loaded = _file_of(module)
    if loaded is None or is_own(loaded):
        for finder in sys.meta_path:
            if spec := finder.find_spec(module, None):
                return spec
    return getattr(sys.modules.get(module), "__spec__", None)


def _modules_along(dotted: str) -> Iterator[tuple[str, Path]]:
    """The file of each package and module in a dotted name, found without running any."""
    module, *rest = dotted.split(".")
    spec = None if module == "__main__" else _spec_of(module)
    if spec and spec.has_location and spec.origin:
        yield module, Path(spec.origin).absolute()
    folders = [Path(folder).absolute() for folder in (spec and spec.submodule_search_locations) or ()]
    for part in rest:
        module = f"{module}.{part}"
        files = [path for folder in folders for path in (folder / part / "__init__.py", folder / f"{part}.py")]
        if found := next(filter(Path.is_file, files), None):
            yield module, found
        folders = [folder / part for folder in folders]


@lru_cache(maxsize=1024)
def _imports_in(content: bytes, package: str, by_calls: bool) -> tuple[str, ...]:
    """Anywhere in a file of this package, so that an import inside a function counts before it has run."""
    names = list[str]()
    with suppress(SyntaxError, ValueError):  # Python reports these when it imports the file
        for node in ast.walk(ast.parse(content)):
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom) and node.level <= len(package and package.split(".")):
                base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                names += [f"{base}.{alias.name}" for alias in node.names]
            elif by_calls and isinstance(node, ast.Call) and ast.unparse(node.func).endswith(_IMPORTING) and node.args:
                name = getattr(node.args[0], "value", None)
                if isinstance(name, str) and name:
                    with suppress(ImportError):  # a relative name outside any package
                        names.append(importlib.util.resolve_name(name, package))
    return tuple(names)
