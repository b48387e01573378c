import pytest

from inherited_learned import InputError
from inherited_learned.data.tables import read_table

ALIASES = {"source": ["from", "node1"], "target": ["to", "node2"]}


def edges(tmp_path, content):
    (tmp_path / "edges.txt").write_text(content)
    return read_table(tmp_path / "edges.txt", ["source", "target"], aliases=ALIASES, headerless=True)


@pytest.mark.parametrize(
    "content",
    [
        "source,target\nA,B\nB,C\n",
        "To;From\nB;A\nC;B\n",
        "from,source,node2\nx,A,B\ny,B,C\n",
        "A B\nB C\n",
        "A,B\nB,C",
        "A, B,\n,,\nB, C,\n",
        "# edges from the hub to the arms\n\n  A   B  # the stem\nB\tC\n",
        "# source target\nA,B\nB,C\n",
    ],
)
def test_an_edge_list_with_any_header_or_none(tmp_path, content):
    assert edges(tmp_path, content).columns == {"source": ["A", "B"], "target": ["B", "C"]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("from,node1,to\nA,B,C\n", "row 1: from and node1 could each be the column source"),
        ("A B\n\nB C D\n", "row 3: it has 3 cells, not 2"),
        ("source,end\nA,B\n", "no column named target"),
        ("u,v\n0,1\n1,2\n", "row 1: 'u,v' is not a known header"),
        ("# nothing\n", "no rows"),
        ("A,B\n#1,A\n", "row 2: it may be data or a comment"),
        ("#1 A\nA B\n", "row 1: it may be data or a comment"),
    ],
)
def test_an_edge_list_that_does_not_fit_is_refused(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        edges(tmp_path, content)
