import ast
import importlib
import re

import pytest

from inherited_learned.runs.config.compose import compose
from tests.helpers import ROOT

LAYERS = ["errors", "data", "kernels", "envs", "models", "training", "analysis", "auditing", "studies", "reports"]
LAYERS += ["runs", "cli"]


def test_imports_run_one_way():
    checked, package = 0, ROOT / "inherited_learned"
    assert {path.stem for path in package.glob("[a-z]*")} == {*LAYERS, "py"}  # py.typed
    for index, layer in enumerate(LAYERS):
        forbidden = {f"inherited_learned.{above}" for above in LAYERS[index + 1 :]}
        forbidden |= set() if layer in ("runs", "cli") else {"hydra", "omegaconf", "submitit", "mlflow"}
        for path in [*(package / layer).rglob("*.py"), *package.glob(f"{layer}.py")]:
            for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
                if isinstance(node, ast.Import | ast.ImportFrom):
                    assert not getattr(node, "level", 0), f"{path} has a relative import"
                    names = [".".join(filter(None, [getattr(node, "module", ""), alias.name])) for alias in node.names]
                    assert not [n for n in names for bad in forbidden if f"{n}.".startswith(f"{bad}.")], path
                    checked += 1
    assert checked > 100


def test_the_reference_lists_every_key():
    documented = set(re.findall(r"`([\w.]+)`", (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")))
    for overrides in (
        ["env=tree", "encoding=graded", "launcher=slurm"],
        ["env=tmaze", "architecture=gtrxl"],
        ["env=graph", "env.edges=example", "env.data=example"],
        ["env=arena", "encoding=tiles"],
        ["env=bandit"],
        ["env=choices"],
    ):
        assert set(compose(overrides)[0].settings) - documented == set()


@pytest.mark.system
def test_the_benchmarks_import():
    modules = [importlib.import_module(f"benchmarks.{path.stem}") for path in (ROOT / "benchmarks").glob("[a-z]*.py")]
    assert sum(hasattr(module, "main") for module in modules) >= 8
