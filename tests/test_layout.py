import ast
import importlib
import re
from graphlib import CycleError, TopologicalSorter

import pytest

from inherited_learned.runs.config.compose import compose
from inherited_learned.runs.kinds import kinds
from tests.helpers import ROOT

LAYERS = [
    "errors",
    "machine",
    "components",
    "data",
    "kernels",
    "envs",
    "models",
    "training",
    "analysis",
    "networks",
    "auditing",
    "baselines",
    "dynamics",
    "statistics",
    "reports",
]
LAYERS += ["runs", "tasks", "papers", "cli"]


def imports_in(package):
    """Each module's name, with the dotted names that it imports anywhere: at the top, in a function, or for types."""
    found = {}
    for path in package.rglob("*.py"):
        names = set()
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                assert not getattr(node, "level", 0), f"{path} has a relative import"
                names |= {".".join(filter(None, [getattr(node, "module", ""), alias.name])) for alias in node.names}
        found[".".join(path.relative_to(package.parent).with_suffix("").parts).removesuffix(".__init__")] = names
    return found


def circle_in(package):
    """The modules along one circle of imports, or none. The package's own `__init__` loads its names lazily."""
    imports = imports_in(package)
    del imports[package.name]
    graph = {
        module: {name if name in imports else name.rpartition(".")[0] for name in names} & imports.keys()
        for module, names in imports.items()
    }
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return error.args[1]
    return []


def test_imports_run_one_way():
    package = ROOT / "inherited_learned"
    assert {path.stem for path in package.glob("[a-z]*")} == {*LAYERS, "py"}  # py.typed
    imports = {module: names for module, names in imports_in(package).items() if module.count(".")}
    assert sum(map(len, imports.values())) > 100
    for index, layer in enumerate(LAYERS):
        forbidden = [f"inherited_learned.{above}." for above in LAYERS[index + 1 :]]
        forbidden += [] if layer in ("runs", "cli") else ["hydra.", "omegaconf.", "submitit.", "mlflow."]
        for module in (module for module in imports if module.split(".")[1] == layer):
            assert not [name for name in imports[module] if f"{name}.".startswith(tuple(forbidden))], module


def words_in(folder):
    """Of its names and of its strings, other than docstrings and messages."""
    for path in folder.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            text = getattr(node, "id", None) or getattr(node, "attr", None) or getattr(node, "name", None)
            text = text or getattr(node, "module", None) or getattr(node, "value", None)
            if isinstance(text, str) and " " not in text:
                yield from ((path.name, word.lower()) for word in re.findall(r"[A-Z]?[a-z]+", text))


def test_the_machinery_of_runs_names_no_kind_of_task():
    named = {kind.name for kind in kinds() if kind.__module__.startswith("inherited_learned.")}
    assert named == {"episodes", "scored", "fresh", "play", "maze", "choices", "arena", "box"}
    own = {"maze", "arena", "box", "play", "choices"}  # the other names are everyday words there
    package = ROOT / "inherited_learned"
    assert {word for _, word in words_in(package / "tasks")} >= own
    found = {(file, word) for file, word in words_in(package / "runs") if word in own}
    assert found == {("compose.py", "choices")}  # which is Hydra's word for the options that were chosen


def test_only_the_command_line_imports_the_papers():
    imports = imports_in(ROOT / "inherited_learned")
    users = {module.split(".")[1] for module, names in imports.items() if any(".papers" in name for name in names)}
    assert users == {"cli", "papers"}


def test_no_files_import_each_other_in_a_circle():
    assert circle_in(ROOT / "inherited_learned") == []


def test_a_circle_through_a_function_is_found(tmp_path):
    (package := tmp_path / "lab").mkdir()
    files = {"__init__": "", "a": "from lab import b", "b": "import lab.c", "c": "def f():\n    from lab.a import x"}
    for name, text in files.items():
        (package / f"{name}.py").write_text(text)
    assert set(circle_in(package)) == {"lab.a", "lab.b", "lab.c"}


def test_the_reference_lists_every_key():
    documented = set(re.findall(r"`([\w.]+)`", (ROOT / "docs" / "reference" / "keys.md").read_text(encoding="utf-8")))
    for overrides in (
        ["env=tree", "encoding=graded", "launcher=slurm"],
        ["env=tmaze", "architecture=gtrxl"],
        ["env=graph", "env.edges=example", "env.data=example"],
        ["env=arena", "encoding=tiles"],
        ["env=box"],
        ["env=bandit"],
        ["env=choices", "architecture=ctrnn"],
        ["env=neurogym", "objective=activity"],
        ["env=flip_flop"],
        ["env=context"],
        ["env=gym"],
        ["env=meta_bandit"],
        ["env=passive_tmaze"],
    ):
        assert set(compose(overrides)[0].settings) - documented == set()


@pytest.mark.system
def test_the_benchmarks_import():
    modules = [importlib.import_module(f"benchmarks.{path.stem}") for path in (ROOT / "benchmarks").glob("[a-z]*.py")]
    assert sum(hasattr(module, "main") for module in modules) >= 8
