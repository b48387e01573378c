"""`cache=`: nothing is done twice, nothing is stale, and nothing is left behind."""

import os
import signal
import subprocess
import sys

import numpy as np
import pytest
import torch

import inherited_learned as il
from inherited_learned.auditing.measures.decoding import decoding
from tests.auditing.in_numpy import right_sign
from tests.auditing.wired import Keeper, cue_episodes
from tests.helpers import ROOT

EPISODES = cue_episodes(60)


def keeper(memory=1.0):
    torch.manual_seed(0)
    return Keeper(memory)


def audited(model=None, episodes=EPISODES, **options):
    usual = {"untrained": Keeper, "twins": 2, "labels": ["cue"], "score": right_sign, "lesion_controls": 2}
    return il.audit(model or keeper(), episodes, **usual | {"progress": False, "threads": 1} | options)


@pytest.fixture
def fitted(monkeypatch):
    """The label of each probe that is fitted from now on."""
    names, decode = [], decoding.decode

    def counted(features, targets, *more, **options):
        names.extend(target.name for target in targets)
        return decode(features, targets, *more, **options)

    monkeypatch.setattr(decoding, "decode", counted)
    return names


def test_a_repeat_fits_nothing_and_another_label_only_its_own(tmp_path, fitted):
    first = audited(cache=tmp_path).to_json()
    fitted.clear()
    assert audited(cache=tmp_path).to_json() == first and not fitted
    both = audited(cache=tmp_path, labels=["cue", "distractor"])
    assert set(fitted) == {"distractor"}
    assert both.to_json() == audited(labels=["cue", "distractor"]).to_json()


def test_an_audit_that_was_stopped_goes_on(tmp_path, fitted):
    whole = audited().to_json()
    needed = len(fitted)

    class Stopping(il.Measure):
        def read(self, traced):
            if traced.number == 1:
                raise KeyboardInterrupt
            return il.Reading.of_ratio(traced.states[:, 0], 1, traced.split.unit)

    fitted.clear()
    with pytest.raises(KeyboardInterrupt):
        audited(cache=tmp_path, measures={"stop": Stopping()})
    assert 0 < len(fitted) < needed
    assert audited(cache=tmp_path).to_json() == whole and len(fitted) == needed


def size(power):
    return {"size": il.Statistic(lambda states, episodes: (abs(states) ** power).mean(), splits=3)}


@pytest.mark.parametrize(
    "change",
    [
        {"model": keeper(0.5)},
        {
            "episodes": il.Episodes(
                EPISODES.observations, EPISODES.offsets, labels={"cue": EPISODES.labels["distractor"]}
            )
        },
        {"mask": EPISODES.clock > 1},
        {"seed": 1},
        {"readout_noise": 1.0},
        {"score": lambda outputs, episodes: -(right_sign(outputs, episodes) ** 2)},
        {"forward": lambda model, x: model(x)[0].flip(-1)},  # another read-out of the same states
        {"statistics": size(2)},
    ],
    ids=lambda change: next(iter(change)),
)
def test_no_change_finds_a_stale_result(change, tmp_path):
    before = audited(cache=tmp_path, statistics=size(1)).to_json()
    options = {"statistics": size(1)} | change
    assert audited(cache=tmp_path, **options).to_json() == audited(**options).to_json() != before


def test_a_function_that_changes_only_in_rare_cases_finds_no_stale_result(tmp_path):
    def options(floor):
        def size(states, episodes):
            return max(states[:, 0].mean(), floor) if len(episodes) < 60 else states.std()

        return {"statistics": {"size": size}, "score": lambda *given: np.maximum(right_sign(*given), floor)}

    audited(cache=tmp_path, **options(0.0))
    assert audited(cache=tmp_path, **options(-1.0)).to_json() == audited(**options(-1.0)).to_json()


def test_damaged_files_are_worked_out_again_and_the_users_own_stay(tmp_path):
    first = audited(cache=tmp_path).to_json()
    for path in tmp_path.iterdir():
        path.write_bytes(path.read_bytes()[:200])
    np.savez(tmp_path / "mine.npz", [1])
    assert audited(cache=tmp_path).to_json() == first and np.load(tmp_path / "mine.npz")["arr_0"] == [1]
    with pytest.raises(il.InputError, match="cache="):
        audited(cache=tmp_path / "mine.npz")


KILLED = """
import os, signal
import inherited_learned as il
from tests.auditing.wired import QUICK, TwoParts, two_inputs

def stop(states, episodes):
    os.kill(os.getpid(), signal.SIGTERM)

il.audit_many(TwoParts(), two_inputs(), layers=["encoder", "rnn"], untrained=TwoParts, statistics={"s": stop}, **QUICK)
"""


@pytest.mark.system
def test_sigterm_leaves_no_file(tmp_path):
    done = subprocess.run([sys.executable, "-c", KILLED], cwd=ROOT, env=os.environ | {"TMPDIR": str(tmp_path)})
    assert done.returncode == -signal.SIGTERM
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]
