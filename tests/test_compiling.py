import os
import subprocess
import sys

import pytest

from tests.helpers import ROOT

KERNEL = """
import sys
import factor
from inherited_learned.kernels.compiling import compiler

FACTOR = factor.FACTOR

@compiler(sources=[factor.__file__])
def scaled(x):
    return FACTOR * x

print(scaled(eval(sys.argv[1])), len(scaled.stats.cache_hits))
"""


@pytest.fixture
def job(tmp_path):
    (tmp_path / "kernel.py").write_text(KERNEL)
    (tmp_path / "factor.py").write_text("FACTOR = 2")

    def run(*values, cache="cache"):
        variables = {"PYTHONPATH": str(ROOT), "PYTHONDONTWRITEBYTECODE": "1", "XDG_CACHE_HOME": str(tmp_path / cache)}
        options = {"env": os.environ | variables | {"NUMBA_CACHE_DIR": ""}, "stdout": subprocess.PIPE, "text": True}
        jobs = [subprocess.Popen([sys.executable, tmp_path / "kernel.py", value], **options) for value in values]
        return [each.communicate()[0].strip() for each in jobs]

    return run


def test_jobs_that_compile_at_once_each_keep_their_own_code(job):
    assert job("3", "0.25", "1j") == ["6 0", "0.5 0", "2j 0"]
    assert job("3", "0.25", "1j") == ["6 1", "0.5 1", "2j 1"]


def test_a_changed_source_or_a_damaged_cache_is_compiled_again(job, tmp_path):
    assert job("3") == ["6 0"]
    (tmp_path / "factor.py").write_text("FACTOR = 5")
    assert job("3") == ["15 0"]
    for path in (tmp_path / "__pycache__").iterdir():
        path.write_bytes(b"cut short")
    assert job("3") + job("3") == ["15 0", "15 1"]


def test_a_read_only_install_uses_the_users_cache_or_none(job, tmp_path):
    (tmp_path / "__pycache__").touch()  # unlike a folder's permissions, a file in its place also stops root
    assert job("3") + job("3") == ["6 0", "6 1"]
    assert job("3", cache="__pycache__") == ["6 0"]
