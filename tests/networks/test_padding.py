"""Padding is never scored, and a label in a file is never taken for its layout."""

import zipfile

import numpy as np
import pytest

import inherited_learned as il
from inherited_learned.networks.archives import read_recording

QUICK = {"readout_noise": 0, "conditional": False, "threads": 1, "progress": False}
RNG = np.random.default_rng(0)
LENGTHS = np.arange(30) % 5 + 4
REAL = np.arange(8) < LENGTHS[:, None]
STATES, INPUTS, Y = RNG.normal(size=(3, 30, 8, 4)), RNG.normal(size=(30, 8, 2)), RNG.normal(size=(30, 8))


def audited(states, inputs=INPUTS, y=Y, **options):
    episodes = il.Episodes.from_arrays(inputs, labels={"y": y})
    return il.audit_states(states[0], states[1:], episodes, **QUICK, **options).findings["y"].steps


@pytest.mark.parametrize(("real", "value"), [(REAL, 0), (REAL, -1), (REAL[:, ::-1], 0)])
def test_padded_states_are_refused_until_the_padding_is_left_out(real, value):
    padded = np.where(real[..., None], STATES, value)
    with pytest.raises(il.InputError, match="look padded"):
        audited(padded, INPUTS * real[..., None])
    assert audited(padded, mask=real) == audited(padded, y=np.where(real, Y, np.nan)) == real.sum()
    assert audited(padded + 1 - value) == real.size


def test_a_network_that_is_silent_at_times_is_not_taken_for_padded():
    assert audited(np.maximum(STATES - 1, 0)) == Y.size
    assert audited(STATES * (np.arange(8) > 0)[:, None]) == Y.size  # it starts from zero
    pulses = (np.arange(8) == 8 - LENGTHS[:, None])[..., None]
    assert audited(STATES * REAL[:, ::-1, None], inputs=pulses) == Y.size  # it waits for its cue


def test_a_dicts_attention_mask_drops_the_padding():
    ids = RNG.integers(1, 9, REAL.shape)
    episodes = il.Episodes.from_arrays({"input_ids": ids, "attention_mask": REAL[:, ::-1]}, ids, {"y": Y, "n": LENGTHS})
    assert episodes.lengths.tolist() == LENGTHS.tolist()
    assert episodes.observations["input_ids"].tolist() == episodes.actions.tolist() == ids[REAL[:, ::-1]].tolist()
    assert episodes.labels["y"].tolist() == Y[REAL[:, ::-1]].tolist()
    assert il.Episodes.from_arrays({"input_ids": ids, "seen": REAL}).steps == ids.size
    assert len(il.Episodes.from_samples({"input_ids": ids, "attention_mask": REAL})) == 30


def read(folder, states=STATES, labels=(), **arrays):
    np.savez_compressed(folder / "saved.npz", trained=states[0], untrained=states[1:], y=Y, **arrays)
    return read_recording([folder / "saved.npz"], labels=labels).episodes


@pytest.mark.parametrize(
    ("arrays", "label"),
    [
        ({"label_lengths": LENGTHS}, "lengths"),
        ({"labels/mask": REAL}, "mask"),
        ({"length": LENGTHS, "labels": ["length"]}, "length"),
        ({"length": LENGTHS, "lengths": np.full(30, 8)}, "length"),
        ({"length": LENGTHS + 0.5}, "length"),
        ({"length": REAL + 1}, "length"),
        ({"starts": LENGTHS}, "starts"),
        ({"label_group": LENGTHS}, "group"),
    ],
)
def test_a_label_with_the_name_of_a_layout_is_a_label(tmp_path, arrays, label):
    episodes = read(tmp_path, **arrays)
    assert episodes.steps == Y.size and label in episodes.labels and episodes.groups is None


@pytest.mark.parametrize("name", ["length", "seq_lens"])
def test_a_doubtful_name_gives_the_lengths_only_if_the_states_bear_it_out(tmp_path, name):
    assert read(tmp_path, STATES * REAL[..., None], **{name: LENGTHS}).steps == REAL.sum()
    assert read(tmp_path, STATES[:, REAL], **{name: LENGTHS}).steps == REAL.sum()
    with pytest.raises(il.InputError, match=f"'{name}' could be the episodes' lengths, or a label"):
        read(tmp_path, **{name: LENGTHS})


def test_a_group_is_asked_about(tmp_path):
    assert read(tmp_path, groups=LENGTHS).groups.tolist() == LENGTHS.tolist()
    with pytest.raises(il.InputError, match="'group' could be"):
        read(tmp_path, group=LENGTHS)


def test_a_file_with_an_attention_mask_and_other_usual_things(tmp_path):
    left = REAL[:, ::-1]
    states = np.asfortranarray(STATES.astype(">f2"))
    episodes = read(tmp_path, states, attention_mask=left * 1, model="gpt2", layer=3, word=(Y > 0).astype("S5"))
    assert episodes.labels["y"].tolist() == Y[left].tolist() and set(episodes.labels) == {"y", "word"}
    flags = (np.arange(8) == 0) * np.ones((30, 1), dtype=np.float32)  # as Stable-Baselines3 keeps them
    assert read(tmp_path, STATES[:, REAL], episode_starts=flags[REAL]).lengths.tolist() == LENGTHS.tolist()


@pytest.mark.parametrize(
    ("name", "shape"),
    [("trained", (3000, 200, 1000)), ("untrained", (2, 3000, 200, 1000)), ("y", (10**9,)), ("obs", (10**7, 10**7))],
)
def test_an_oversized_array_is_refused_from_its_header(tmp_path, name, shape):
    """The archive holds nothing of it but the header, so reading it would fail in another way."""
    arrays = {"trained": STATES[0], "untrained": STATES[1:], "y": Y}
    np.savez(tmp_path / "saved.npz", **{key: value for key, value in arrays.items() if key != name})
    with zipfile.ZipFile(tmp_path / "saved.npz", "a") as archive, archive.open(f"{name}.npy", "w") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": shape})
    with pytest.raises(il.InputError, match="limit"):
        read_recording([tmp_path / "saved.npz"])
