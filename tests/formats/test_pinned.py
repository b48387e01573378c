"""Today's code against what release 0.1.0 made of the same commands."""

import json
from fnmatch import fnmatch
from pathlib import Path

import pytest

from inherited_learned import load_run
from inherited_learned.runs.config.compose import compose
from inherited_learned.runs.launch.plan import plan
from tests.formats.pinned import RUNS
from tests.helpers import run_here

PINS = json.loads(Path(__file__).with_name("pinned.json").read_text())

# Metrics whose values were corrected on purpose, with a new ANALYSIS_VERSION. Their names must still be there.
CORRECTED = [
    "audit/*",
    "probe/*",  # the default probe now chooses how far to whiten
    "probe_penalty/*",
    "r2/*",  # now the audit's own score
    "reference/untrained_readout/*",
]


@pytest.mark.parametrize("kind", RUNS)
def test_a_released_command_names_the_same_run(kind):
    (planned,) = plan(compose(RUNS[kind]))
    assert planned.run.folder.path.name == PINS[kind]["folder"]  # which ends in the training identity


@pytest.mark.system
@pytest.mark.parametrize("kind", RUNS)
def test_a_released_command_gives_the_same_metrics(kind, tmp_path):
    pinned, found = PINS[kind]["metrics"], load_run(run_here(tmp_path, *RUNS[kind])[0].path).metrics
    assert sorted(pinned.keys() - found.keys()) == []
    kept = [name for name in pinned if not any(fnmatch(name, pattern) for pattern in CORRECTED)]
    moved = {
        name: (pinned[name], found[name])
        for name in kept
        if found[name] != pytest.approx(pinned[name], rel=1e-3, abs=tolerance(name))
    }
    assert moved == {}


def tolerance(name):
    """Another CPU rounds differently, so a probe's fit stops elsewhere and a few of its predictions flip.

    These are about twice the differences between vectorised and scalar code. A stretch may have as few as 8 steps.
    """
    if not name.startswith(("probe", "paper_probe")):
        return 1e-3
    return 0.25 if "from_step" in name else 0.12 if "nonlinear" in name else 0.05
