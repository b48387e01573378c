import os
import subprocess
import sys

import numpy as np
import pytest

from inherited_learned.kernels.arithmetic import multiply
from inherited_learned.kernels.lanes import WIDTH
from tests.helpers import ROOT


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


def test_so_is_the_product_compiled_for_a_processor_with_narrow_registers(tmp_path):
    program = (
        "from inherited_learned.kernels.arithmetic import WIDE_REGISTERS\n"
        "from tests.models import test_kernels\n"
        "test_kernels.test_the_product_is_numpys_for_any_number_of_rows_and_writes_nowhere_else(add=True)\n"
        "print(WIDE_REGISTERS)"
    )
    narrow = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": "", "NUMBA_CACHE_DIR": str(tmp_path)}
    assert subprocess.check_output([sys.executable, "-c", program], cwd=ROOT, env=narrow, text=True) == "False\n"
