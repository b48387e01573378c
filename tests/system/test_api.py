"""The API pages have every public name, each parameter is described, and each example gives what it shows."""

import doctest
import inspect
import pkgutil
import re

import pytest

import inherited_learned as il
from tests.helpers import ROOT, run_here
from tests.system.test_manual import blocks

pytestmark = [pytest.mark.system, pytest.mark.xdist_group("api")]
API = ROOT / "docs" / "api"
MODULES = {"baselines", "statistics"}
PUBLIC = [*(set(il.__all__) - MODULES), *(f"{each}.{name}" for each in MODULES for name in getattr(il, each).__all__)]


def names_on(page):
    return re.findall(r"^::: inherited_learned\.(\S+)$", page.read_text(encoding="utf-8"), re.M)


def resolved(name):
    return pkgutil.resolve_name(f"inherited_learned.{name}")


@pytest.fixture(scope="module")
def assumed():
    exec("".join(blocks(API / "README.md", "python")), names := {})
    return names


def test_every_public_name_has_a_page_with_its_parameters_and_an_example():
    assert set(PUBLIC) <= {name for page in API.glob("*.md") for name in names_on(page)}
    for name in set(PUBLIC) - {"InputError"}:
        described = re.findall(r"^    \**(\w+): ", text := inspect.getdoc(resolved(name)), re.M)
        parameters = {each for each in inspect.signature(resolved(name)).parameters if not each.startswith("_")}
        assert parameters <= set(described), name
        assert ">>> " in text or name == "statistics.Network", name


@pytest.mark.parametrize("page", ["episodes", "audits", "reports", "statistics", "dynamics", "runs"])
def test_the_examples_give_what_they_show(page, assumed, tmp_path, monkeypatch):
    def on_simulated_mice(*overrides, sweep=il.sweep):
        overrides += ("env.data=simulated", "env.episodes=20", "architecture.hidden_size=4")
        run_here(tmp_path / "outputs", *overrides)  # in this process, which is quicker
        return sweep(*overrides)

    objects = [resolved(name) for name in names_on(API / f"{page}.md")]
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    monkeypatch.setattr(il, "sweep", on_simulated_mice)
    runner = doctest.DocTestRunner(verbose=False)
    for each in objects:
        for example in doctest.DocTestFinder().find(each, globs=assumed):
            runner.run(example)
    assert runner.tries and not runner.failures
