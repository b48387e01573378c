"""`.npz` files in the layouts that people save, and the `audit` verb."""

import json

import numpy as np
import pytest

from benchmarks.planted import autocorrelated
from inherited_learned.cli.main import main
from inherited_learned.errors import InputError
from inherited_learned.networks.archives import read_recording
from tests.auditing.cases import arrays

Y, TRAINED, TWINS = arrays(count=12, time=6, twins=2)
LENGTHS = np.arange(12) % 5 + 2
REAL = np.arange(6) < LENGTHS[:, None]
CUE, STARTS = np.array(["left", "right"] * 6), np.cumsum(LENGTHS) - LENGTHS
PADDED = {"trained": TRAINED, "untrained_0": TWINS[0], "untrained_1": TWINS[1], "y": Y, "inputs": TRAINED[..., :2]}
FLAT = {name: values[REAL] for name, values in PADDED.items()}
RENAMED = {"Trained States": "trained", "h_untrained0": "untrained_0", "untrained-seed1": "untrained_1"}
LAYOUTS = {
    "lengths": FLAT | {"lengths": LENGTHS},
    "float lengths in a column": FLAT | {"lengths": LENGTHS[:, None] * 1.0, "y": FLAT["y"][:, None], "dt": 0.1},
    "offsets": FLAT | {"offsets": np.append(STARTS, LENGTHS.sum())},
    "starts": FLAT | {"starts": STARTS},
    "ends": FLAT | {"offsets": np.cumsum(LENGTHS)},
    "start flags": FLAT | {"episode_starts": np.isin(np.arange(LENGTHS.sum()), STARTS)},
    "ids": FLAT | {"episode": np.array(list("zbcdefghijka")).repeat(LENGTHS), "cue": CUE.repeat(LENGTHS).astype("S")},
    "ids in groups": FLAT
    | {"episode": (np.arange(12) % 3).repeat(LENGTHS), "group": (np.arange(12) // 3).repeat(LENGTHS)},
    "padded": PADDED | {"lengths": LENGTHS},
    "padded with NaN": PADDED | {"trained": np.where(REAL[..., None], TRAINED, np.nan)},
    "stacked": {"trained": TRAINED[None], "untrained": TWINS, "y": Y, "obs": PADDED["inputs"], "lengths": LENGTHS},
    "flat and stacked": {"trained": FLAT["trained"], "untrained": np.stack(TWINS)[:, REAL], "lengths": LENGTHS}
    | {"y": FLAT["y"], "obs": FLAT["inputs"]},
    "other names": {new: FLAT[old] for new, old in RENAMED.items()}
    | {"labels/Y": FLAT["y"], "OBS": FLAT["inputs"], "Lengths": LENGTHS},
    "time first": {name: values.swapaxes(0, 1) for name, values in PADDED.items()} | {"lengths": LENGTHS},
}


def saved(folder, content, name="states.npz"):
    np.savez(folder / name, **content)
    return folder / name


@pytest.mark.parametrize("name", LAYOUTS)
def test_every_layout_is_read_alike(name, tmp_path):
    found = read_recording([saved(tmp_path, {"cue": CUE} | LAYOUTS[name])], time_first=name == "time first" or None)
    assert found.episodes.lengths.tolist() == LENGTHS.tolist() and set(found.episodes.labels) == {"cue", "y"}
    np.testing.assert_array_equal([*found.trained, *found.untrained], [s[REAL] for s in (TRAINED, *TWINS)])
    np.testing.assert_array_equal(found.episodes.labels["y"], Y[REAL])
    np.testing.assert_array_equal(found.episodes.labels["cue"], CUE.repeat(LENGTHS))
    np.testing.assert_allclose(found.episodes.observations, FLAT["inputs"], rtol=1e-6)


class Trap:
    def __reduce__(self):
        return pytest.fail, ("an array was unpickled",)


SMOOTH = autocorrelated(np.random.default_rng(0), 12, 30, 4, memory=0.8)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (PADDED | {"notes": np.array([Trap()])}, "'notes' .* holds Python objects"),
        (FLAT, "nothing marks their episodes"),
        (FLAT | {"lengths": LENGTHS + 1}, "add up to 57 steps"),
        (FLAT | {"lengths": LENGTHS / 2}, "whole numbers"),
        (FLAT | {"episode": (np.arange(12) % 3).repeat(LENGTHS)}, "Episode 0 starts again"),
        (PADDED | {"lengths": LENGTHS + 1}, "up to 7 steps"),
        (PADDED | {"y": Y[:, 1:]}, r"'y' has shape \(12, 5\)"),
        (PADDED | {"untrained_1": TWINS[1][1:]}, "'untrained_1' has shape"),
        (PADDED | {"groups": Y > 0}, "changes within an episode"),
        (PADDED | {"obs": Y}, "Both 'obs' and 'inputs'"),
        (PADDED | {"Y": Y}, "Two arrays are called 'y'"),
        ({"trianed": TRAINED, "y": Y}, "no array 'trained'.* Did you mean trianed"),
        ({"trained": SMOOTH.swapaxes(0, 1), "untrained": SMOOTH.swapaxes(0, 1)}, "as if time came first"),
    ],
)
def test_a_file_that_could_be_misread_is_refused(content, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read_recording([saved(tmp_path, content)])


def test_the_verb_joins_files_and_writes_reports(tmp_path, capsys, monkeypatch):
    y, trained, twins = arrays()
    monkeypatch.chdir(tmp_path)
    np.savez("trained.npz", trained)
    np.save("untrained.npy", twins)
    np.savez("task.npz", y=y, other=y.T, mask=np.broadcast_to(np.arange(8) > 0, y.shape))
    files = ["audit", "trained.npz", "untrained.npy", "task.npz"]
    assert main([*files, "labels=y", "kinds=y:number", "out=new/a.json,a.csv", "smallest_effect=0.1"]) == 0
    assert "y: learned" in capsys.readouterr().out and (tmp_path / "a.csv").exists()
    content = json.loads((tmp_path / "new" / "a.json").read_text(encoding="utf-8"))
    assert (content["setup"]["twins"], content["setup"]["smallest_effect"]) == (3, 0.1)
    assert content["findings"]["y"]["steps"] == 420
    (tmp_path / "cut.npz").write_bytes((tmp_path / "task.npz").read_bytes()[:500])
    for words, message in (
        (["audit"], "Say what to audit"),
        (["audit", "missing.npz"], "no file missing.npz"),
        (["audit", "cut.npz"], "is damaged"),
        (["audit", "no-such-run"], "0 runs"),
        (files, "'other' has shape"),
        ([*files, "out=a.pdf"], ".html, .csv, .json"),
        ([*files, "seed=x"], "whole number"),
        ([*files, "kinds=angle"], "LABEL:KIND"),
    ):
        assert main(words) == 2 and message in capsys.readouterr().err
