import os
import shutil
import socket
from pathlib import Path

import pytest

from inherited_learned.runs.tracking.store import ENVIRONMENT

# The real mice are used only by tests that ask for them, and no test may reach past this machine.
REAL_DATA = os.environ.get("INHERITED_LEARNED_DATA")
os.environ.update(ENVIRONMENT)
os.environ.pop("MLFLOW_TRACKING_URI", None)
os.environ.pop("MLFLOW_EXPERIMENT_NAME", None)


@pytest.fixture(scope="session", autouse=True)
def offline(tmp_path_factory):
    with socket.socket() as refusing, pytest.MonkeyPatch.context() as patch:
        refusing.bind(("127.0.0.1", 0))
        patch.setenv("INHERITED_LEARNED_MIRROR", f"http://127.0.0.1:{refusing.getsockname()[1]}")
        patch.setenv("INHERITED_LEARNED_DATA", str(tmp_path_factory.mktemp("no-data")))
        patch.setenv("NO_PROXY", "127.0.0.1,localhost")
        yield


@pytest.fixture(scope="session", autouse=True)
def single_threaded():
    from inherited_learned.training.loop import one_thread

    with one_thread():
        yield


@pytest.fixture(autouse=True)
def same_draws_in_any_order(request):
    """Seeds the global generators, and the test module's own `RNG` if it has one."""
    import numpy as np
    import torch

    np.random.seed(0)
    torch.manual_seed(0)
    if hasattr(request.module, "RNG"):
        request.module.RNG.bit_generator.state = np.random.default_rng(1).bit_generator.state


@pytest.fixture
def real_data(monkeypatch):
    if not REAL_DATA or not (Path(REAL_DATA) / "labyrinth").is_dir():
        pytest.skip("INHERITED_LEARNED_DATA does not name a folder with the real mice")
    monkeypatch.setenv("INHERITED_LEARNED_DATA", REAL_DATA)
    return Path(REAL_DATA) / "labyrinth"


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    from inherited_learned.runs.tracking.store import open_store

    folder = tmp_path_factory.mktemp("store")
    with open_store(folder):
        return folder / "mlflow.db"


@pytest.fixture
def out(tmp_path, empty_store):
    """An output folder with an awkward name. Its store is copied in, since creating one takes seconds."""
    folder = tmp_path / "résultats (l'été)"
    folder.mkdir()
    shutil.copy(empty_store, folder)
    return folder
