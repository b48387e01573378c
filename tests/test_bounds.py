"""`make test-oldest` tests what pyproject.toml promises."""

import tomllib

from packaging.requirements import Requirement
from packaging.version import Version

from tests.helpers import ROOT


def versions(lines, operator):
    requirements = [Requirement(line) for line in lines if not line.startswith("#")]
    return {
        each.name.lower(): next(Version(bound.version) for bound in each.specifier if bound.operator == operator)
        for each in requirements
    }


def test_the_oldest_versions_are_the_lower_bounds():
    dependencies = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    assert versions((ROOT / "constraints-oldest.txt").read_text().splitlines(), "==") == versions(dependencies, ">=")
