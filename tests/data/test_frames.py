"""A table reads the same as a DataFrame and in every format, and printed numbers are numbers."""

import gzip
import json

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from inherited_learned import InputError, read_episodes
from inherited_learned.data import frames, tables, workbooks
from inherited_learned.data.bouts import read_csv
from inherited_learned.data.choices import Layout, read_choices
from inherited_learned.data.gap_codes import _CODE
from inherited_learned.envs.graph import read_graph
from tests.seeded import seeded

OPTIONS = {"episode": "bout", "observations": "x", "action": "key", "labels": "depth", "group": "who"}
TABLE = pd.DataFrame(
    {
        "who": ["007", "007", "Zoë", "Zoë"],
        "bout": [1, 1, 1, 2],
        "x": [1.234, -2.5, 1e-7, 1500.0],
        "key": ["left", None, "right", "left"],
        "depth": [3, None, 1, 2],
    }
)


def excel(table, path, **options):
    pytest.importorskip("openpyxl")
    table.to_excel(path, index=False, **options)


def records(table):
    return table.astype(object).where(table.notna(), None).to_dict("records")


WRITERS = {
    "t.csv": lambda table, path: table.to_csv(path, index=False),
    "european.csv": lambda table, path: table.to_csv(path, sep=";", decimal=",", float_format="%.17e"),
    "t.tsv.gz": lambda table, path: table.to_csv(path, sep="\t", index=False, float_format="%.17e", na_rep="n/a"),
    "t.parquet": lambda table, path: table.to_parquet(path),
    "t.xlsx": lambda table, path: excel(table, path, startrow=2, startcol=1),
    "t.json": lambda table, path: path.write_text(json.dumps(records(table), indent=1)),
    "lines.txt": lambda table, path: path.write_text("".join(json.dumps(row) + "\n" for row in records(table))),
}
MORE_WRITERS = {
    "indexed.pq": lambda table, path: table.set_index(list(table.columns[:2])).to_parquet(path),
    "columns.json": lambda table, path: table.to_json(path),
    "table.json.gz": lambda table, path: path.write_bytes(gzip.compress(json.dumps({"n": records(table)}).encode())),
    "lists.txt": lambda table, path: path.write_text("\n".join(json.dumps([row]) for row in records(table))),
}


def saved(table, folder, name):
    (WRITERS | MORE_WRITERS)[name](table, folder / name)
    return folder / name


def assert_is_the_table(episodes):
    assert episodes.observations[:, 0].tolist() == TABLE.x.astype(np.float32).tolist()
    assert (episodes.actions.tolist(), episodes.action_names) == ([0, -1, 1, 0], ("left", "right"))
    assert (episodes.groups.tolist(), episodes.lengths.tolist()) == (["007", "Zoë", "Zoë"], [2, 1, 1])
    np.testing.assert_equal(episodes.labels["depth"], [3, np.nan, 1, 2])


@pytest.mark.parametrize("name", WRITERS | MORE_WRITERS)
def test_every_reader_takes_every_format(tmp_path, name):
    assert_is_the_table(read_episodes(saved(TABLE, tmp_path, name), **OPTIONS))
    choices = read_choices(tmp_path / name, Layout(participant="who", choice="key", reward="x"))
    assert choices.episodes.labels["reward"].tolist() == pytest.approx([1.234, 0, 1e-7, 1500])
    visits = pd.DataFrame({"mouse": "B1", "bout": 0, "node": [0, 1, 3]})
    assert read_csv(walks := saved(visits, tmp_path, name))[0].nodes.tolist() == [0, 1, 3]
    (tmp_path / "edges").mkdir()
    edges = saved(pd.DataFrame({"from": [0, 1], "to": [1, 3], "weight": 1}), tmp_path / "edges", name)
    assert read_graph(edges, walks)[0].node_names == ["0", "1", "3"]


@pytest.mark.parametrize(
    "frame",
    [
        TABLE,
        TABLE.convert_dtypes(),
        TABLE.convert_dtypes(dtype_backend="pyarrow"),
        TABLE.astype({"key": "category", "who": "category", "x": np.float32}),
        TABLE.astype({"depth": np.float16}),
        TABLE.set_index(["who", "bout"]),
        TABLE.set_index("who", drop=False).rename(columns=str.upper),
        TABLE.set_axis([3, 3, 1, 0]),
        TABLE.reindex([0, 1, 9, 2, 3]),
        TABLE.assign(
            x=[np.array([x]) for x in TABLE.x], depth=pd.Series([torch.tensor(d) for d in TABLE.depth], dtype=object)
        ),
        TABLE.assign(x=pd.Series(["1,234", -2.5, 1e-7, "1500"]).replace("1,234", 1.234)),
        TABLE.assign(depth=pd.to_timedelta(TABLE.depth, unit="s")),
        [TABLE[:2], TABLE[2:]],
    ],
)
def test_a_data_frame_reads_whatever_its_types_and_index(frame):
    assert_is_the_table(read_episodes(frame, **OPTIONS))


def test_a_typed_number_never_hangs_on_a_decimal_mark():
    frame = pd.DataFrame({"x": [1.234, "0,5"], "y": np.float32([0.1, 2.125])})
    episodes = read_episodes(frame, episode="<file>", observations="x", labels=["x", "y"], decimal=",")
    np.testing.assert_equal(episodes.labels, {"x": [1.234, 0.5], "y": [0.1, 2.125]})


def test_an_object_of_columns_keeps_the_order_of_its_rows(tmp_path):
    pd.DataFrame({"x": range(12)}).to_json(tmp_path / "t.json")  # as text, the row "10" would come before "2"
    assert read_episodes(tmp_path / "t.json", episode="<file>", observations="x").observations.T.tolist() == [
        list(range(12))
    ]


def test_json_records_that_hold_records(tmp_path):
    def read(lines, **options):
        (tmp_path / "t.jsonl").write_text("\n".join(map(json.dumps, lines)))
        return read_episodes(tmp_path / "t.jsonl", **OPTIONS | options)

    assert_is_the_table(read([row | {"cursor": [{"t": 0}, {"t": 1}]} for row in records(TABLE)]))
    assert_is_the_table(read([row | {"key": {"first": row["key"]}} for row in records(TABLE)], action="key.first"))
    people = [{"who": who, "trials": records(own.drop(columns="who"))} for who, own in TABLE.groupby("who")]
    assert_is_the_table(read(people))
    assert_is_the_table(read([people]))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.json", b'[{"bout": 1},\n{"bout": ', "not valid JSON.*line 2"),
        ("t.json", b"[[1, 2], [3, 4]]", "is JSON, but not a table"),
        ("t.jsonl", b'// a note\n{"bout": 1}', "not valid JSON.*line 1"),
        ("t.json", b"[]", "is JSON, but not a table"),
        ("t.json", b'{"columns": ["x"], "data": [[1], [2]]}', "is JSON, but not a table"),
        ("t.json", TABLE.rename(columns={"depth": "dept"}).to_json(orient="records").encode(), "Did you mean dept"),
        ("t.json", TABLE.assign(x=[1, 2, None, 4]).to_json(orient="records").encode(), r"row 3 \(episode Zoë, 1\)"),
        ("t.parquet", TABLE.to_parquet()[:-20], "damaged Parquet"),
        ("t.xls", b"\xd0\xcf\x11\xe0", r"as CSV or \.xlsx"),
    ],
    ids=range(9),
)
def test_a_bad_file_of_any_format_is_named(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_episodes(tmp_path / name, **OPTIONS)


def test_a_workbook_gives_its_one_sheet_with_the_columns_and_its_own_row_numbers(tmp_path, monkeypatch):
    pytest.importorskip("openpyxl")

    def read(**sheets):
        with pd.ExcelWriter(tmp_path / "t.xlsx") as writer:
            for name, table in sheets.items():
                excel(table, writer, sheet_name=name, startrow=2)
        return read_episodes(tmp_path / "t.xlsx", **OPTIONS)

    assert_is_the_table(read(notes=TABLE[["who"]], trials=TABLE, spare=pd.DataFrame()))
    with pytest.raises(InputError, match="sheets 'raw' and 'clean'"):
        read(raw=TABLE, clean=TABLE)
    with pytest.raises(InputError, match=r"row 6 .*x is 'slow'"):
        read(trials=TABLE.assign(x=[1, 2, "slow", 4], note="two\nlines"))
    (tmp_path / "cut.xlsx").write_bytes((tmp_path / "t.xlsx").read_bytes()[:-30])
    with pytest.raises(InputError, match="workbook that cannot be read"):
        read_episodes(tmp_path / "cut.xlsx", **OPTIONS)
    monkeypatch.setattr(tables, "MAX_BYTES", 10_000)
    with pytest.raises(InputError, match="unpacks to more than the limit"):
        read(trials=TABLE)
    monkeypatch.setattr(workbooks, "find_spec", lambda name: None)
    with pytest.raises(InputError, match="pip install openpyxl"):
        read(trials=TABLE)


def test_a_parquet_file_of_too_many_cells_is_refused_unread(tmp_path, monkeypatch):
    monkeypatch.setattr(frames, "MAX_CELLS", 19)
    with pytest.raises(InputError, match="has 20 cells, and the limit is 19"):
        read_episodes(saved(TABLE, tmp_path, "t.parquet"), **OPTIONS)


PRINTS = [
    *("[{}]", "[[ {} ]]", "({},)", "{{{}}}", "['{}']", "c({})", "Decimal('{}')", "np.float64({})", "[np.float32({})]"),
    *("tensor({})", "tensor([{}], device='cuda:0', grad_fn=<AddBackward0>)", "array([{}], dtype=float32)"),
    *("tf.Tensor({}, shape=(), dtype=float32)", "<tf.Tensor: shape=(1,), dtype=float32, numpy={}>"),
    *("Array({}, dtype=float32, weak_type=True)", "[1] {}", "Float32[{}]"),
]


def as_column(cells, role="observations", **options):
    frame = pd.DataFrame({"x": cells, "one": 1})
    return read_episodes(frame, episode="one", **{"observations": "one", role: "x"}, **options)


@pytest.mark.parametrize("form", PRINTS)
def test_a_printed_number_is_that_number(form):
    cells = [form.format(value) for value in ("0.512", "-1.e-03", "1.234", "2.")]
    assert as_column([*cells, "[]", form.format("nan"), "7"], "labels").labels["x"] == pytest.approx(
        [0.512, -0.001, 1.234, 2, np.nan, np.nan, 7], nan_ok=True
    )
    assert as_column(cells).feature_names == ("x",)
    assert as_column([form.format(code) for code in (2, 1)], "action").actions.tolist() == [2, 1]


@pytest.mark.parametrize(
    "cell",
    ["[0.1 0.2]", "(3, 4)", "tensor([1., 2.])", "[1 2 ... 9]", "[[1]\n [2]]", "0.1;0.2", "(50)", str(pd.Series([0.5]))],
)
def test_several_printed_numbers_are_refused_unless_listed_as_categories(cell):
    with pytest.raises(InputError, match=r"row 1 .*not one plain number.*categories="):
        as_column([cell, "[1]"])
    assert as_column([cell, "[1]"], categories={"x": [cell, "[1]"]}).observations.tolist() == [[1, 0], [0, 1]]


def test_many_decimals_in_an_unknown_wrapping_are_refused_and_a_few_are_categories():
    cells = [f"Quantity({count / 8}, 'second')" for count in range(21)]
    with pytest.raises(InputError, match=r"row 1 .*not one plain number"):
        as_column(cells)
    assert len(as_column(cells[:3]).feature_names) == 3


@pytest.mark.parametrize(
    "cells", [["cue(1)", "cue(2)"], ["['left']", "['up']"], ["(0.5, 1]", "[0, 0.5]"], ["(a)", "b"]]
)
def test_words_in_brackets_stay_categories(cells):
    assert as_column(cells).feature_names == tuple(f"x={cell}" for cell in cells)


_WORDS = st.text("ab,;|\"'é#= ", max_size=5).map(lambda middle: f"w{middle}w")
_NUMBERS = st.floats(-1e9, 1e9, allow_subnormal=False) | st.integers(-9999, 9999).map(lambda count: count / 1000)
_NUMBERS = _NUMBERS.filter(lambda value: not _CODE.fullmatch(f"{value:.15g}"))  # such as -999, which may be refused


@st.composite
def tables_of_steps(draw):
    keys = draw(st.lists(_WORDS, min_size=1, max_size=3, unique_by=lambda word: word.replace(" ", "")))
    step = st.tuples(st.booleans(), _NUMBERS, st.none() | st.sampled_from(keys), st.none() | _NUMBERS)
    table = pd.DataFrame(draw(st.lists(step, min_size=1, max_size=8)), columns=["bout", "x", "key", "depth"])
    table.loc[0, "key"] = keys[0]
    table = table.assign(bout=table.bout.cumsum(), who=draw(_WORDS), depth=table.depth.astype(float))
    return table[draw(st.permutations(list(table.columns)))]


@pytest.mark.parametrize("name", WRITERS)
@seeded(15)
@given(table=tables_of_steps())
def test_what_is_written_is_read_back(tmp_path_factory, name, table):
    episodes = read_episodes(saved(table, tmp_path_factory.getbasetemp(), name), **OPTIONS)
    np.testing.assert_allclose(episodes.observations[:, 0], table.x, rtol=1e-6, atol=1e-37)
    np.testing.assert_allclose(episodes.labels["depth"], table.depth, rtol=1e-14)
    assert [[*episodes.action_names, ""][code] for code in episodes.actions] == table.key.fillna("").tolist()
    assert episodes.lengths.tolist() == table.groupby("bout").size().tolist()
    assert set(episodes.groups) == set(table.who)


@seeded(100)
@given(st.lists(st.tuples(st.text("#1a ", min_size=1, max_size=3), st.integers(0, 9)), min_size=1, max_size=5))
def test_no_row_of_data_is_ever_lost_in_silence(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "ids.csv"
    path.write_text("id,x\n" + "".join(f"{name},{x}\n" for name, x in rows))
    try:
        assert tables.read_table(path, ["id", "x"]).columns["x"] == [str(x) for _, x in rows]
    except InputError as error:
        assert "comment" in str(error) and any(name.strip().startswith("#") for name, _ in rows)


@seeded(100)
@given(st.sampled_from(["", "bout,x\n", '[{"bout": 1, "x": ']), st.text('1.,;"#[]{}:x \t\n', max_size=20))
def test_any_text_gives_episodes_or_a_message(tmp_path_factory, start, rest):
    path = tmp_path_factory.getbasetemp() / "any.txt"
    path.write_text(start + rest)
    try:
        assert np.isfinite(read_episodes(path, episode="bout", observations="x").observations).all()
    except InputError as error:
        assert str(path) in str(error)
