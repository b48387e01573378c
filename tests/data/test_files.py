"""Stored arrays come back as they were given, and nothing is pickled."""

import numpy as np
import pytest

from inherited_learned.data.files import pack_arrays, read_arrays, write_bytes


def test_exactly_the_given_arrays_come_back(tmp_path):
    write_bytes(tmp_path / "a.npz", pack_arrays({"x": np.arange(3)}, {"version": 1}))
    arrays, header = read_arrays(tmp_path / "a.npz")
    assert {name: values.tolist() for name, values in arrays.items()} == {"x": [0, 1, 2]} and header == {"version": 1}


def test_python_objects_are_not_stored():
    with pytest.raises(ValueError, match="'x' holds Python objects"):
        pack_arrays({"x": np.array([{}])})
