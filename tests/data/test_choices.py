import hashlib
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pandas as pd
import pytest

from inherited_learned import InputError
from inherited_learned.data.choices import Layout, read_choices
from inherited_learned.data.people import PRESETS, load_people
from inherited_learned.tasks.choices.latent_table import to_tsv
from tests.helpers import task_for

TABLE = """\
who,n,cue,key,won,run
ann,1,face,left,1,a
ann,2,house,,,a
ann,3,house,right,0,a
ann,1,car,right,1,b
bob,1,face,right,1,a
bob,2,house,left,0,a
"""
COLUMNS = {"participant": "who", "choice": "key", "reward": "won"}
KEYS = ["env=choices", "env.folds=2", *(f"env.{key}={name}" for key, name in COLUMNS.items())]


def written(tmp_path, text=TABLE):
    (tmp_path / "t.csv").write_text(text)
    return tmp_path / "t.csv"


def test_a_trial_sees_its_stimulus_and_only_the_last_trials_outcome(tmp_path):
    task = task_for(*KEYS, f"env.data={written(tmp_path)}", "env.stimulus=cue", "env.session=run", "env.trial=n")
    assert task.coding.names == (
        *("last choice right", "last reward", "last missed"),
        *("stimulus 1:face", "stimulus 1:house", "stimulus 2:car"),
    )
    assert task.episodes.actions.tolist() == [0, -1, 1, 1, 1, 0]
    assert task.episodes.observations.tolist() == [
        [0, 0, 0, 1, 0, 0],
        [0, 1, 0, 0, 1, 0],
        [0, 0, 1, 0, 1, 0],
        [1, 0, 0, 0, 0, 1],
        [0, 0, 0, 1, 0, 0],
        [1, 1, 0, 0, 1, 0],
    ]
    assert task.episodes.labels["stimulus"].tolist() == [0, 1, 1, 0, 0, 1]
    assert (task.source, task.held_out.sum()) == ("custom", 1)


def test_responses_numbered_from_one_are_two_responses(tmp_path):
    read = read_choices(written(tmp_path, TABLE.replace("left", "1").replace("right", "2")), Layout(**COLUMNS))
    assert (read.responses, read.episodes.actions.tolist()) == (("1", "2"), [0, -1, 1, 1, 1, 0])


@pytest.mark.parametrize(
    ("old", "new", "options", "message"),
    [
        ("right,0,a", "right,,a", {}, r"row 4 \(episode ann\): won is '', but a trial with a response needs"),
        ("right,0,a", "right,-99,a", {}, "row 4.*may be a code for a gap"),
        ("house,,,a", "house,late,,a", {}, r"row 3.*rarest of 3 responses.*env\.no_response=.*env\.responses"),
        ("ann,3,house", "ann,3,", {"stimulus": "cue"}, "row 4.*cannot be missing"),
        ("", "", {"trial": "n"}, "row 5.*n is 1 after 3"),
        ("right,0,a", "right,0,b\nann,4,car,left,0,a", {"session": "run"}, "row 5.*run a comes back"),
        ("", "", {"inputs": ["won"]}, "won is not known before the choice"),
        ("", "", {"inputs": ["WON"]}, "won is not known before the choice"),
        ("", "", {"stimulus": "Key"}, "key is not known before the choice"),
        ("", "", {"reward": "Key"}, "both hold key"),
        ("", "", {"keep": ["n,cue"]}, r"'env\.keep=\[n,cue\]'"),
        ("ann,2,house", "ann,2,", {"labels": ["cue"]}, r"row 3.*env\.keep instead"),
        ("", "", {"correct": "cue"}, "row 2.*not among its categories"),
        ("", "", {"reward": "reward"}, "reward"),
    ],
)
def test_a_bad_row_is_named(tmp_path, old, new, options, message):
    with pytest.raises(InputError, match=message):
        read_choices(written(tmp_path, TABLE.replace(old, new)), Layout(**COLUMNS | options))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("env.folds=3", "3 folds need as many participants"),
        ("env.fold=2", "too high"),
        ("env.model=sr", "needs a task with stimuli"),
        ("env.model=filter env.stimulus=cue", "one or two stimuli"),
        ("pretrain.agents=10 env.model=q_learning", "needs a model such as env.model=filter"),
        ("env.data=dezfouli2019", "for your own table"),
        ("env.choice=null", "name its columns"),
        ("encoding=random", "Use encoding=onehot"),
        ("train.chunk_length=5", "does not apply to env=choices"),
    ],
)
def test_settings_that_cannot_work_are_refused_before_training(tmp_path, words, message):
    with pytest.raises(InputError, match=message):
        task_for(*KEYS, f"env.data={written(tmp_path)}", *words.split())


def test_a_preset_is_fetched_once_and_checked_every_time(tmp_path, monkeypatch):
    digests = {"in/t.csv": hashlib.sha256(TABLE.encode()).hexdigest()}
    preset = replace(PRESETS["dezfouli2019"], repository="o/r", commit="c", files=digests, layout=Layout(**COLUMNS))
    (served := tmp_path / "o" / "r" / "c" / "in").mkdir(parents=True)
    monkeypatch.setenv("INHERITED_LEARNED_DATA", str(tmp_path / "data"))
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("INHERITED_LEARNED_MIRROR", f"http://127.0.0.1:{server.server_port}")
        written(served, TABLE + "bob,3,face,left,1,a\n")
        with pytest.raises(InputError, match=r"(?s)wrong hash.*put them straight in"):
            load_people("mine", {"mine": preset})
        written(served)
        assert load_people("mine", {"mine": preset}).episodes.steps == 6
        server.shutdown()
    assert load_people("mine", {"mine": preset}).episodes.steps == 6
    written(tmp_path / "data" / "mine", TABLE.replace("won", "Won"))
    with pytest.raises(InputError, match="Remove it"):
        load_people("mine", {"mine": preset})


def test_the_real_people_are_as_published_and_each_is_held_out_once(real_data):
    folds = [task_for("env=choices", f"env.fold={fold}") for fold in (0, 9)]
    episodes = folds[0].episodes
    answered = episodes.actions >= 0
    assert (len(episodes), episodes.steps, (~answered).sum(), folds[0].source) == (79, 10_112, 295, "real")
    assert not set(folds[0].validation.groups) & set(folds[1].validation.groups)
    right = episodes.actions == episodes.labels["correct"]
    paid = [episodes.labels["reward"][answered & (right == side)].mean() for side in (True, False)]
    assert paid == pytest.approx([0.85, 0.15], abs=0.015)
    bandit = load_people("dezfouli2019").episodes
    assert (len(np.unique(bandit.groups)), len(bandit), bandit.steps) == (101, 1212, 132_251)


def test_the_export_marks_every_gap_alike():
    assert to_tsv(pd.DataFrame({"rt": ["0.5", ""], "reward": [1, np.nan]})) == b"rt\treward\n0.5\t1\nn/a\tn/a\n"
