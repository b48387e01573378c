"""The tests run on what pyproject.toml promises."""

import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from tests.helpers import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def versions(lines, operator):
    requirements = [Requirement(line) for line in lines if not line.startswith("#")]
    return {
        canonicalize_name(each.name): next(
            Version(bound.version) for bound in each.specifier if bound.operator == operator
        )
        for each in requirements
    }


def pins(name):
    return versions((ROOT / name).read_text().splitlines(), "==")


def test_the_oldest_versions_are_the_lower_bounds():
    assert pins("constraints-oldest.txt") == versions(PROJECT["dependencies"], ">=")


@pytest.mark.parametrize("extra", PROJECT["optional-dependencies"])
def test_each_extra_is_tested_on_versions_within_its_bounds(extra):
    pinned = pins("constraints.txt")
    if extra == "neurogym":
        assert "neurogym" not in pinned
        pinned |= pins("constraints-neurogym.txt")
    for line in [*PROJECT["dependencies"], *PROJECT["optional-dependencies"][extra]]:
        requirement = Requirement(line)
        if requirement.name != PROJECT["name"]:
            assert pinned[canonicalize_name(requirement.name)] in requirement.specifier, line
