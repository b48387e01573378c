"""Shared by the tests: small runs, real processes, and reading MLflow as a user would."""

import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
import requests

from inherited_learned.data.episodes import Episodes
from inherited_learned.data.files import read_arrays
from inherited_learned.reports.records import RunRecord
from inherited_learned.reports.table import records_in
from inherited_learned.runs.config.compose import compose
from inherited_learned.runs.config.tasks import TaskBuilder
from inherited_learned.runs.kinds import kind_in
from inherited_learned.runs.launch.plan import plan
from inherited_learned.runs.launch.resources import Threads
from inherited_learned.runs.records import records_of
from inherited_learned.runs.results import results_table
from inherited_learned.runs.storage.folder import State, run_folders
from inherited_learned.runs.tracking.shared import fetch_shared
from inherited_learned.runs.tracking.store import EXPERIMENT, tracking_uri

ROOT = Path(__file__).parents[1]
COMMAND = [sys.executable, "-m", "inherited_learned"]
TINY = ["env.episodes=20", "architecture.hidden_size=8", "train.epochs=2", "analysis=none"]
LIGHT = [
    *("analysis.permutations=19", "analysis.rollouts=10", "analysis.rollout_steps=30", "analysis.splits=2"),
    *("analysis.embedding_steps=60", "analysis.lesion_controls=2", "analysis.penalty_path=[1]"),
]


def task_for(*overrides):
    return TaskBuilder().build(compose(overrides)[0].settings)


def random_episodes(rng, lengths, features=5, actions=3, distinct=None):
    table = rng.standard_normal((distinct or sum(lengths), features))
    rows = table[rng.integers(distinct, size=sum(lengths))] if distinct else table
    observations = np.split(rows, np.cumsum(lengths)[:-1])
    return Episodes.from_arrays(observations, [rng.integers(actions, size=length) for length in lengths])


def result(seed, ll, changes=None, architecture="gru", metrics=None, **facts):
    """A made-up finished run."""
    changes = changes or {}
    params = {"env": "tree", "encoding": "structural", "architecture": architecture, "seed": seed, "train.epochs": 200}
    source, versions = facts.pop("source", "real"), facts.pop("versions", (1, 1))
    settings = params | changes | {"data.source": source, "data.digest": facts.pop("digest", "d")}
    settings |= dict(zip(("training.version", "analysis.version"), versions, strict=True))
    measured = {"val/ll_bits": ll} | (metrics or {})
    return RunRecord("run", None, "done", "", settings, changes, measured, **{"analysis": "a"} | facts)


def with_settings(run, settings):
    return replace(run, settings=run.settings | settings)


def finished_in(out):
    """The finished runs in an output folder, as the tables get them."""
    with results_table(out) as table:
        return [run for run in records_in(table) if run.is_done]


def published_from(out):
    """The runs in the folder's MLflow store, as a colleague gets them with shared=true."""
    with tempfile.TemporaryDirectory() as scratch:
        return records_of(fetch_shared(out, (), Path(scratch)))


class Quiet:
    def report(self, progress, detail):
        pass

    def wants_checkpoint(self):
        return False

    def at_safe_point(self):
        pass


class StopsAt(Quiet):
    def __init__(self, detail):
        self.wanted, self.seen = detail, []

    def report(self, progress, detail):
        self.seen.append(detail)

    def at_safe_point(self):
        if self.wanted and self.seen[-1].startswith(self.wanted):
            raise KeyboardInterrupt


def run_here(out, *overrides, monitor=None, threads=1, config_dir=None):
    """Do the runs in this process, which saves starting one for each. Returns their folders."""
    from inherited_learned.runs.launch.execute import execute

    requests = compose([*overrides, f"output_dir={out}"], multirun=True, config_dir=config_dir)
    planned = plan(requests)
    for entry in planned:
        entry.prepare(force=requests[0].settings["force"])
        execute(entry.run, monitor or Quiet(), Threads(threads))
        entry.run.folder.set_state(State("done", 1.0))
    return [entry.run.folder for entry in planned]


def cli(out, *words, expect=0, **options):
    done = subprocess.run(
        [*COMMAND, *words, f"output_dir={out}"], capture_output=True, text=True, timeout=600, **options
    )
    text = done.stdout + done.stderr
    assert done.returncode == expect, text
    assert "Traceback" not in text
    return text


@contextmanager
def started(command, **options):
    """A process in a group of its own. It and its children are ended afterwards, whatever the test did."""
    process = psutil.Popen(command, start_new_session=True, text=True, **options)
    try:
        yield process
    finally:
        kill_tree(process)


def launched(out, *words, **options):
    return started([*COMMAND, *words, f"output_dir={out}"], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **options)


def kill_tree(process):
    if process.poll() is None:
        for member in [process, *process.children(recursive=True)]:
            try:
                member.kill()
            except psutil.NoSuchProcess:
                continue
        process.wait()


def wait_until(condition, seconds=180, pause=0.05):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(pause)
    return value


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def epochs_saved(out):
    return [len(folder.curves()) for folder in run_folders(out)]


def assert_same_run(first, second):
    import torch

    from inherited_learned import load_run

    one, other = load_run(first.path, trust_code=True), load_run(second.path, trust_code=True)
    assert one.metrics == other.metrics
    assert [e | {"time": 0} for e in first.curves()] == [e | {"time": 0} for e in second.curves()]
    torch.testing.assert_close(one.model().state_dict(), other.model().state_dict(), rtol=0, atol=0)


def tracked(out, experiment=EXPERIMENT):
    from mlflow import MlflowClient

    client = MlflowClient(tracking_uri(out))
    return client, client.search_runs([client.get_experiment_by_name(experiment).experiment_id])


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def answers(url):
    try:
        return requests.get(f"{url}/health", timeout=5).ok
    except requests.RequestException:
        return False


@contextmanager
def tracking_server(folder, port):
    options = ["--backend-store-uri", f"sqlite:///{folder}/server.db", "--artifacts-destination", f"{folder}/artifacts"]
    command = [sys.executable, "-m", "mlflow", "server", "--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    with started(["env", "MLFLOW_SERVER_ENABLE_JOB_EXECUTION=false", *command, *options], cwd=folder):
        wait_until(lambda: answers(f"http://127.0.0.1:{port}"), pause=0.5)
        yield


def read_task(path):
    """The data set in a task's file, of whatever kind."""
    arrays, header = read_arrays(path)
    return kind_in(header).unpack(arrays, header)
