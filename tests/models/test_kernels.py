import numpy as np
import pytest

from inherited_learned.kernels.arithmetic import multiply
from inherited_learned.kernels.lanes import WIDTH


@pytest.mark.parametrize("add", [False, True])
def test_the_product_is_numpys_for_any_number_of_rows_and_writes_nowhere_else(add):
    rng = np.random.default_rng(0)
    for rows in range(1, 26):
        depth, width = rng.integers(1, 40), WIDTH * rng.integers(1, 4)
        shapes = (rows, depth), (depth, width), (rows + 8, width + WIDTH)
        left, right, out = (rng.integers(-9, 10, shape).astype(np.float32) for shape in shapes)  # no rounding
        expected = out.copy()
        expected[:rows, :width] = left @ right + add * out[:rows, :width]
        multiply(left, right, out, add)
        np.testing.assert_array_equal(out, expected)
