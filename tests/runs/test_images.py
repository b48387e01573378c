"""A sweep on episodes that are not flat."""

import numpy as np
import pytest

import inherited_learned as il
from tests.runs.test_plugins import finished, lab, planned, write  # noqa: F401

CODE = """
import numpy as np
import inherited_learned as il

def pictures(form: str):
    images = np.random.default_rng(0).integers(256, size=(20, 3, 2, 2, 3), dtype=np.uint8)
    actions, rows = (images[:, :, 0, 0, 0] > 127).astype(int), images.reshape(20, 3, -1) / np.float32(255)
    if form == "tokens":
        return il.Episodes.from_tokens(images[:, :, 0, 0, 0], actions=actions)
    observations = {"rows": rows, "images": images, "dict": {"image": images[:, :, :1], "rest": rows[..., 6:]}}[form]
    return il.Episodes.from_arrays(observations, actions)
"""
SMALL = "env=pictures", "train.epochs=2", "architecture.hidden_size=4", "analysis=quick"


@pytest.fixture(autouse=True)
def files(lab):  # noqa: F811
    write({"lab_pictures.py": CODE, "env/pictures.yaml": "name: pictures\n_target_: lab_pictures.pictures\nform: rows"})


def test_images_stay_bytes_and_train_as_their_scaled_rows_do(tmp_path):
    rows, images, both = (finished(tmp_path / "out", *SMALL, f"env.form={form}") for form in ("rows", "images", "dict"))
    assert (images.episodes.observations.dtype, images.episodes.observations.shape) == (np.uint8, (60, 2, 2, 3))
    assert images.metrics == rows.metrics == both.metrics


def test_tokens_are_refused():
    with pytest.raises(il.InputError, match="one-hot"):
        planned(*SMALL, "env.form=tokens")
