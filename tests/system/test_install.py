"""Each way of installing runs the main job outside the checkout. Only the dependencies come from this environment."""

import subprocess

import pytest

from tests.helpers import ROOT, TINY, tracked

pytestmark = pytest.mark.system


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_runs_the_main_job(source, tmp_path, needs, installed, request):
    def run(*command):
        return subprocess.run(command, cwd=tmp_path, check=True, stdout=subprocess.PIPE, text=True).stdout

    needs(source == "wheel" or (ROOT / ".git").exists(), "this is not a git checkout")
    python = installed(request.getfixturevalue("wheel") if source == "wheel" else f"git+{ROOT.as_uri()}")
    assert "2 done" in run(python, "-m", "inherited_learned", "env=radial", "encoding=random", "-m", "seed=0,1", *TINY)
    assert "2 done, 8 to do" in run(python.with_name("inherited-learned"), "sweeps=radial", "--dry-run", *TINY)
    commit = tracked(tmp_path / "outputs")[1][0].data.tags["code.commit"]
    assert commit == (run("git", "-C", ROOT, "rev-parse", "HEAD")[:12] if source == "git" else "unknown")
