"""Bytes become the text that was written, in short files too."""

from pathlib import Path

import pytest

import inherited_learned as il
from inherited_learned.data.bouts import read_csv
from inherited_learned.data.choices import Layout, read_choices
from inherited_learned.data.text import decoded
from inherited_learned.envs.graph import read_graph

PATH = Path("trials.csv")
WESTERN = ["a", "é", "José", "µs", "°C", "–1", "€5", "“left”", "1\xa0234", "ÄÖ"]
OTHERS = ["−1.5", "右左", "лево", "😀"]
TABLES = [
    "a,b\n1,{}",
    "{},b\n1,2\n",
    "s\tx\n" + "1\t{}\n" * 30,
    "BMI,ID3\n1,{}\n",
    "s,x\n" + "1,0.25\n" * 30_000 + "1,{}",
]


@pytest.mark.parametrize("charset", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
def test_the_usual_charsets_need_no_option(charset):
    for word in WESTERN if charset == "cp1252" else WESTERN + OTHERS:
        for table in TABLES:
            text = table.replace("{}", word)
            assert decoded(PATH, text.encode(charset)) == text
    assert decoded(PATH, f"{'a,b' * 30}\r\n1,é\r\n\x1a".encode(charset)) == f"{'a,b' * 30}\n1,é\n"


def test_every_reader_takes_a_charset(tmp_path):
    def written(name, text):
        (tmp_path / name).write_text(text, encoding="shift_jis")
        return tmp_path / name

    trials = written("trials.csv", "id,選択,reward\n1,左,0\n1,右,1\n")
    episodes = il.read_episodes(trials, episode="id", observations="reward", action="選択", charset="shift_jis")
    layout = Layout(participant="id", choice="選択", reward="reward", charset="shift_jis")
    assert episodes.action_names == read_choices(trials, layout).responses == ("右", "左")
    assert read_csv(written("bouts.csv", "mouse,bout,node\n鼠,0,0\n"), "shift_jis")[0].mouse == "鼠"
    edges = written("edges.csv", "source,target\n右,左\n左,上\n")
    walks = written("walks.csv", "episode,node\n1,右\n1,左\n1,上\n")
    assert read_graph(edges, walks, start="右", charset="shift_jis")[0].nodes == 3


@pytest.mark.parametrize(
    ("content", "charset"), [(b"a,b\n1,\xe9\n", "utf-8"), (b"a,b\n", "klingon"), (bytes(range(9)) * 9, None)]
)
def test_what_is_not_text_names_the_option(content, charset):
    with pytest.raises(il.InputError, match=f"not text in {charset or 'UTF-8'}.*charset="):
        decoded(PATH, content, charset)


def test_large_ids_in_a_table_stay_exact(tmp_path):
    (tmp_path / "t.csv").write_text("id,token,speed\n1,16777217,0.1\n1,16777219,0.2\n")
    tokens, speeds = (il.read_episodes(tmp_path / "t.csv", episode="id", observations=c) for c in ("token", "speed"))
    assert tokens.observations[:, 0].tolist() == [16777217, 16777219] and speeds.observations.dtype == "float32"


def test_a_stray_nul_is_refused():
    with pytest.raises(il.InputError, match="NUL"):
        decoded(PATH, b"id,x\nA\0,1\n" + b"A,2\n" * 99)
