import os
import pickle

import pytest

from inherited_learned import InputError
from inherited_learned.data import labyrinth, tables
from inherited_learned.data.bouts import nodes_sha256, read_csv, read_tf
from inherited_learned.data.labyrinth_manifest import MICE
from inherited_learned.envs.tree import binary_tree, mice, walks_of
from tests.data.tf_files import tf_bytes

CLEAN = "mouse,bout,node\nRené,0,0\nRené,0,1\nRené,0,3\nRené,1,0\nRené,1,2\n"
EXPECTED = [("René", [0, 1, 3]), ("René", [0, 2])]


def saved(tmp_path, content, name="bouts.csv"):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return tmp_path / name


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        *(CLEAN.replace(",", separator) for separator in (";", "\t", "|", ", ", "  ")),
        *(CLEAN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "cp1252")),
        *(CLEAN.replace("\n", ending) for ending in ("\r\n", "\r", "\n\n", ",\n", "\n,,\n")),
        "Mice, second night\n\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";").replace(";3", ";3,0"),
        CLEAN.replace("mouse,bout,node", ' Mouse ,"BOUT",Node'),
        CLEAN.replace(",3\n", ",3.0\nRené,0,127\nmouse,bout,node\n# a remark\n"),
        "node,cohort,bout,mouse\n0,,1,René\n2,,1,René\n0,,0,René\n1,,0,René\n3.000e+00,,0,René\n",
    ],
)
def test_a_csv_reads_the_same_however_it_was_saved(tmp_path, content):
    assert [(bout.mouse, bout.nodes.tolist()) for bout in read_csv(saved(tmp_path, content))] == EXPECTED


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace(",3\n", ",5\n"), r"bouts.csv, row 4: mouse René steps from node 1 to node 5"),
        ("Title\n\n" + CLEAN.replace(",3\n", ",5\n"), r"bouts.csv, row 6: "),
        (CLEAN.replace(",3\n", ",300\n"), "row 4: there is no node 300"),
        (CLEAN.replace(",3\n", ",3.5\n"), "row 4: node is '3.5'"),
        (CLEAN.replace(",1,2", ",1.000,2"), "row 6: bout is '1.000'"),
        (CLEAN.replace("René,1", "rené,1"), "row 5: mouse is 'rené', but 'René'"),
        ("mouse,bout,node,cohort\nB1,0,0,fed.\nB1,0,1,fed\n", "row 3: cohort is 'fed', but the bout began in 'fed.'"),
        (CLEAN + "René,0,0\n", "row 7: mouse René is back in bout 0"),
        (CLEAN.replace(",3\n", ",\n"), "row 4: node is empty"),
        (CLEAN.replace(",3\n", ",3,4\n"), "row 4: it has more cells"),
        (CLEAN.replace("node", "place"), "no column named node"),
        ("mouse,bout,node\n", "no rows"),
        (b"PK\x03\x04", "workbook"),
    ],
)
def test_a_bad_csv_names_its_file_and_row(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        walks_of(read_csv(saved(tmp_path, content)), binary_tree())


def test_a_huge_file_is_refused_unread(tmp_path):
    os.truncate(saved(tmp_path, CLEAN), tables.MAX_BYTES + 2**20)
    with pytest.raises(InputError, match="the limit is 200 MB"):
        read_csv(tmp_path / "bouts.csv")


def test_a_tf_file_loses_its_exits_stays_and_empty_bouts(tmp_path):
    bouts = read_tf(saved(tmp_path, tf_bytes([[127], [0, 1, 1, 4, 127], [0]]), "M1-tf"))
    assert [bout.nodes.tolist() for bout in bouts] == [[0, 1, 1, 4], [0]]
    (walk,) = walks_of(bouts, binary_tree())
    assert (walk.group, walk.nodes.tolist(), walk.actions.tolist()) == ("M1", [0, 1], [0, 1])


def test_a_pickle_cannot_run_code(tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    with pytest.raises(InputError, match="mkdir, which is not allowed"):
        read_tf(saved(tmp_path, pickle.dumps(MakesFolder()), "M1-tf"))
    assert not (tmp_path / "made").exists()
    with pytest.raises(InputError, match="not a readable"):
        read_tf(saved(tmp_path, tf_bytes([[0, 1]])[:-20], "M1-tf"))


def test_the_real_samples(real_data):
    if not (real_data / "raw" / "A1b-tf").exists():
        pytest.skip("the sample A1b-tf is not in the data folder")
    assert nodes_sha256(read_tf(real_data / "raw" / "D6-tf")) == MICE["D6"].nodes_sha256
    bouts = read_tf(real_data / "raw" / "A1b-tf")
    assert sum(len(bout.nodes) for bout in bouts) == 1565
    assert walks_of(bouts, binary_tree())


def test_the_real_cohort_has_the_papers_counts(real_data):
    bouts = labyrinth.load_cohort("restricted")
    walks = walks_of(bouts, binary_tree())
    assert (len(bouts), len(walks), sum(len(walk.actions) for walk in walks)) == (1660, 1578, 150_042)
    assert labyrinth.is_published(bouts, "restricted")
    assert not labyrinth.is_published(bouts[1:], "restricted")


def test_any_tf_files_are_read_by_path_or_pattern(tmp_path):
    saved(tmp_path, tf_bytes([[0, 2, 5, 127]]), "A1b-tf")
    saved(tmp_path, tf_bytes([[0, 1, 0], [127]]), "D6-tf")
    both = mice(str(tmp_path / "*-tf"), "restricted")
    assert [(walk.group, walk.actions.tolist()) for walk in both.walks] == [("A1b", [1, 0]), ("D6", [0, 2])]
    assert (both.source, len(mice(str(tmp_path / "D6-tf"), "restricted").walks)) == ("custom", 1)
    with pytest.raises(InputError, match="not numbered from 0 to 127"):
        mice(str(saved(tmp_path, tf_bytes([[0, 300]]), "X-tf")), "restricted")
