"""The other tests run on Gymnasium 1. Before it, as NeuroGym requires, a vector environment resets in another way."""

import os
import subprocess
import sys

import pytest

from tests.helpers import ROOT

pytestmark = pytest.mark.system


def test_episodes_are_collected_alike_under_gymnasium_0_29(tmp_path):
    install = "pip", "install", "--quiet", "--no-deps", "--target", tmp_path, "gymnasium==0.29.1"
    subprocess.run([sys.executable, "-m", *install], check=True, capture_output=True)
    script = (
        "import sys, gymnasium, pytest; assert gymnasium.__version__ == '0.29.1';"
        "sys.exit(pytest.main(['-q', 'tests/envs/test_gym_episodes.py']))"
    )
    paths = os.pathsep.join([str(tmp_path), str(ROOT)])
    ended = subprocess.run(
        [sys.executable, "-c", script], cwd=ROOT, env=os.environ | {"PYTHONPATH": paths}, capture_output=True, text=True
    )
    assert ended.returncode == 0, ended.stdout + ended.stderr
