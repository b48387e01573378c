"""A run is the code and the files that it says it is."""

import importlib
import os
import sys
from pathlib import Path

import numpy as np
import pytest

import inherited_learned as il
from inherited_learned.components.digests import code_digest
from inherited_learned.runs.config.compose import compose
from inherited_learned.runs.launch.execute import execute
from inherited_learned.runs.launch.plan import plan
from inherited_learned.runs.launch.resources import Threads
from inherited_learned.runs.storage.folder import State
from tests.helpers import Quiet, run_here
from tests.runs.test_plugins import OWN, finished, lab, planned, write  # noqa: F401

TASK = """
import numpy as np
import inherited_learned as il
from lab_count import COUNT

def task():
    return il.Episodes.from_arrays(np.arange(COUNT * 2.0).reshape(COUNT, 2, 1), [[0, 1]] * COUNT)
"""
READER = "import numpy as np, glob\ndef step(run, paths): return {'n': 1}\n"


def write_task(folder, count):
    yaml = "name: counted\n_target_: lab_task.task"
    write({f"{folder}/lab_task.py": TASK, f"{folder}/lab_count.py": f"COUNT = {count}"})
    write({f"{folder}/env/counted.yaml": yaml})


def episodes_from(folder):
    (request,) = compose(["env=counted", "analysis=none"], config_dir=Path(folder))
    return len(request.tasks.build(request.settings).episodes)


def test_each_config_folder_runs_its_own_modules_whatever_came_before():
    for folder, count in {".": 10, "first": 20, "second": 30}.items():
        write_task(folder, count)
    sys.path.insert(0, "")
    importlib.import_module("lab_task")
    assert [episodes_from(folder) for folder in ("first", "second", "first", ".")] == [20, 30, 20, 10]


def test_a_module_that_the_caller_imported_is_not_run_as_it_was_before_an_edit():
    write_task(".", 10)
    sys.path.insert(0, "")
    importlib.import_module("lab_task")
    stamp = Path("lab_count.py").stat()
    write({"lab_count.py": "COUNT = 20"})
    os.utime("lab_count.py", ns=(stamp.st_atime_ns, stamp.st_mtime_ns))  # so that its compiled form looks current
    assert episodes_from(".") == 20
    kept = sys.modules["lab_task"]
    assert episodes_from(".") == 20 and sys.modules["lab_task"] is kept


def test_a_module_is_renewed_when_one_that_it_imports_was_renewed_for_another():
    write_task(".", 10)
    write({"lab_s.py": "import lab_count\ndef step(run): return {}", "step/s.yaml": "name: s\n_target_: lab_s.step"})
    assert episodes_from(".") == 10
    write({"lab_count.py": "COUNT = 20"})
    planned(*OWN, "analysis.steps=s")
    assert episodes_from(".") == 20


def test_a_module_with_the_name_of_a_standard_one_is_refused():
    write({"select.py": "def task(): ...", "env/clash.yaml": "name: clash\n_target_: select.task"})
    with pytest.raises(il.InputError, match=r"select\.py has the name of a library"):
        planned("env=clash")


@pytest.mark.system
def test_a_worker_runs_the_config_folders_core_and_not_the_current_folders():
    core = "import torch\nclass Core(torch.nn.{}):\n    def __init__(self, a, b): super().__init__(a, b)"
    write({"lab_core.py": core.format("GRU"), "other/lab_core.py": core.format("RNN")})
    write({"other/architecture/core.yaml": "name: core\n_target_: lab_core.Core\nhidden_size: 4"})
    words = "env.episodes=4", "architecture=core", "train.epochs=1", "train.fused=false", "analysis=none"
    (row,) = il.sweep(*words, config_dir="other", progress=False).to_dict("records")
    assert row["state"] == "done", row["detail"]
    assert il.load_run(row["folder"], trust_code=True).model().core.weight_hh_l0.shape == (4, 4)


@pytest.mark.parametrize(
    ("edited", "is_same"),
    [
        ('"""Notes."""\r\n\r\n# why\r\ndef f(x):  # how\r\n\t"What."\r\n\treturn (x+1,\r\n"# a")\r\n', True),
        ("\ufeffdef f(x):\n    return x + 1, '# a'", True),
        ("def f(x):\n    return x + 1, '# b'", False),
        ("def f(x):\n    return x + 1.0, '# a'", False),
        ("def f(x):\n    return x + True, '# a'", False),
        ("def f(x):\n    return x - 1, '# a'", False),
    ],
)
def test_only_what_the_code_does_is_part_of_its_digest(edited, is_same):
    first = code_digest({"m": b"def f(x):\n    return x + 1, '# a'\n"})
    assert (code_digest({"m": edited.encode()}) == first) is is_same


@pytest.mark.parametrize("paths", ["data/a.csv", "[data/b.csv, data/a.csv]", "{x: data/a.csv}", "data", "data/*.csv"])
def test_a_file_that_a_key_names_is_part_of_the_identity_but_its_line_endings_are_not(paths):
    write({"lab_r.py": READER, "step/r.yaml": f"name: r\n_target_: lab_r.step\npaths: {paths}", "data/b.csv": "2\n"})
    identities = []
    for content in (b"1\n", b"1\r\n", b"3\n"):
        Path("data/a.csv").write_bytes(content)
        entry = planned(*OWN, "analysis.steps=r")
        identities.append((entry.manifest.identity, entry.run.analyses[0].identity))
    assert identities[0] == identities[1] and identities[0][0] == identities[2][0] and identities[0] != identities[2]


def test_a_cores_file_makes_another_run_and_may_not_change_in_the_queue(tmp_path):
    core = "import torch\nclass Core(torch.nn.GRU):\n    def __init__(self, a, b, mask): super().__init__(a, b)"
    write({"lab_m.py": core, "architecture/m.yaml": "name: m\n_target_: lab_m.Core\nhidden_size: 4\nmask: mask.npy"})
    words = *OWN[:1], *OWN[2:], "architecture=m", f"output_dir={tmp_path}"
    np.save("mask.npy", [0])
    queued = planned(*words)
    np.save("mask.npy", [1])
    assert planned(*words).manifest.identity != queued.manifest.identity
    queued.prepare()
    with pytest.raises(il.InputError, match=r"mask\.npy has changed since this run was queued"):
        execute(queued.run, Quiet(), Threads())


def test_a_key_that_names_an_output_is_left_out():
    write({"lab_r.py": READER, "step/r.yaml": "name: r\n_target_: lab_r.step\npaths: plot.png\n_writes_: [paths]"})
    before = planned(*OWN, "analysis.steps=r").run
    write({"plot.png": "drawn"})
    after = planned(*OWN, "analysis.steps=r").run
    assert after.analyses == before.analyses and not after.files
    write({"step/r.yaml": "name: r\n_target_: lab_r.step\npaths: plot.png\n_writes_: [path]"})
    with pytest.raises(il.InputError, match="list of its own keys"):
        planned(*OWN, "analysis.steps=r")


def test_a_step_that_fails_leaves_the_earlier_results_and_its_error_comes_first(out):
    run = finished(out, *OWN)
    write({"lab_step.py": "def norm(run, power): return {'n': len(rnu.episodes)}"})
    with pytest.warns(UserWarning, match="^NameError: name 'rnu'"):
        (asked,) = il.sweep(*OWN, "analysis.steps=norm", f"output_dir={out}", config_dir=".").to_dict("records")
    assert asked["state"] == "failed" and 'lab_step.py", line 1' in asked["detail"]
    (kept,) = il.load_results(out).to_dict("records")
    assert (kept["state"], kept["val/ll_bits"]) == ("done", run.metrics["val/ll_bits"])
    assert kept["detail"].startswith("a further analysis failed: NameError")


def test_an_audit_that_fails_is_tried_again(out, monkeypatch):
    code = "import os\ndef size(states, episodes): return float(os.environ['LAB_SIZE'])"
    write({"lab_size.py": code, "statistic/size.yaml": "name: size\n_target_: lab_size.size"})
    words = *OWN, "analysis=full", "analysis.statistics=size"
    with pytest.raises(Exception, match=r"^KeyError: 'LAB_SIZE'"):
        run_here(out, *words, config_dir=Path())
    assert not plan(compose([*words, f"output_dir={out}"], config_dir=Path()))[0].run.is_done()
    monkeypatch.setenv("LAB_SIZE", "3")
    assert finished(out, *words).metrics["statistic/size/trained"] == 3


def test_an_infinite_result_is_kept(out):
    write({"lab_step.py": "def norm(run, power): return {'up': 1e999, 'down': -1e999, 'none': 0 * 1e999}"})
    run = finished(out, *OWN, "analysis.steps=norm")
    run.folder.set_state(State("done", 1.0))
    row = il.load_results(out).iloc[0]
    assert (row["step/norm/up"], row["step/norm/down"]) == (np.inf, -np.inf) and "step/norm/none" not in row
    assert "Infinity" not in next(run.path.rglob("results.json")).read_text()


def test_a_default_that_names_a_file_and_a_module_that_is_imported_by_a_call_count_too():
    step = "from importlib import import_module\nimport_module('lab_k')\ndef step(run, table='v.txt', out='o.txt'): ..."
    write({"lab_d.py": step, "step/d.yaml": "name: d\n_target_: lab_d.step\n_writes_: [out]"})
    identities = []
    for change in ({"lab_k.py": "K = 1", "v.txt": "5"}, {"o.txt": "drawn"}, {"v.txt": "6"}, {"lab_k.py": "K = 2"}):
        write(change)
        identities.append(planned(*OWN, "analysis.steps=d").run.analyses[0].identity)
    assert identities[0] == identities[1] and len(set(identities)) == 3
