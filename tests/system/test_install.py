"""Each way of installing runs the main job outside the checkout. Only the dependencies come from this environment."""

import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.helpers import ROOT, TINY, tracked

pytestmark = pytest.mark.system


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_runs_the_main_job(source, tmp_path, needs):
    def run(*command):
        return subprocess.run(command, cwd=tmp_path, check=True, stdout=subprocess.PIPE, text=True).stdout

    if source == "wheel":
        run(sys.executable, "-m", "build", "--outdir", "dist", ROOT)  # by way of the sdist
        (package,) = tmp_path.glob("dist/*.whl")
    else:
        needs((ROOT / ".git").exists(), "this is not a git checkout")
        package = f"git+{ROOT.as_uri()}"
    run(sys.executable, "-m", "venv", "--without-pip", "venv")
    python = tmp_path / "venv" / "bin" / "python"
    run(sys.executable, "-m", "pip", "--python", python, "install", "--quiet", "--no-deps", package)
    site = Path(run(python, "-c", "import sysconfig; print(sysconfig.get_path('purelib'))").strip())
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    assert run(python, "-c", "import inherited_learned as il; print(il.__file__)").startswith(str(site))
    assert "2 done" in run(python, "-m", "inherited_learned", "env=radial", "encoding=random", "-m", "seed=0,1", *TINY)
    assert "2 done, 8 to do" in run(python.with_name("inherited-learned"), "sweeps=radial", "--dry-run", *TINY)
    commit = tracked(tmp_path / "outputs")[1][0].data.tags["code.commit"]
    assert commit == (run("git", "-C", ROOT, "rev-parse", "HEAD")[:12] if source == "git" else "unknown")
