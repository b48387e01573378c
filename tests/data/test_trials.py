import gzip
import io
import re
import zipfile

import numpy as np
import pytest

from inherited_learned import InputError
from inherited_learned.data import tables, trials
from inherited_learned.data.trials import FILE, read_episodes

CLEAN = """bout,run speed,cue,choice,lit,depth
1,0.5,red,left,1,0
1,-1.25,blé,,0,1
2,1234.5,red,right,1,2
2,1.125,blé,left,0,3
"""
HEADER, *ROWS = CLEAN.splitlines()
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
OPTIONS = {"episode": "bout", "observations": ["run speed", "cue", "lit"], "action": "choice", "labels": "depth"}


def saved(tmp_path, content, name="trials.csv"):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return tmp_path / name


def zipped(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def numbered(header, first, row="{},{}"):
    return "\n".join([header, *(row.format(count, line) for count, line in enumerate(ROWS, start=first))])


def column(tmp_path, cells, role, separator=";", **options):
    """Read the cells as the column x, in the given role."""
    content = "\n".join(separator.join(row) for row in [("one", "x"), *(("1", cell) for cell in cells)])
    return read_episodes(saved(tmp_path, content), episode=FILE, **{"observations": "one", role: "x"}, **options)


SAME = {
    "clean": CLEAN,
    **{f"separator {mark!r}": CLEAN.replace(",", mark) for mark in (";", "\t", "|", " , ")},
    "spaces": CLEAN.replace("run speed", "run_speed").replace(",,", ",NA,").replace(",", "   "),
    "decimal commas": EUROPEAN,
    "quoted decimal commas": re.sub(r"(-?\d+)\.(\d+)", r'"\1,\2"', CLEAN),
    **{f"thousands {mark!r}": EUROPEAN.replace("1234", f"1{mark}234") for mark in ".'\u202f"},
    "thousands comma": CLEAN.replace("1234.5", '"1,234.5"'),
    **{encoding: CLEAN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-16-le", "cp1252")},
    "two spellings of an accent": CLEAN.replace("é", "e\u0301", 1),
    **{f"ending {ending!r}": CLEAN.replace("\n", ending) for ending in ("\r\n", "\r", "\n\n", ",\n", "\n,,,,,\n")},
    "sep line": "sep=;\n" + EUROPEAN,
    "titles": "bout run_speed cue choice lit depth by night\nMouse:,B1\n\n" + CLEAN,
    "header spelling": CLEAN.replace("bout,run speed,cue", ' BOUT ,Run.Speed,"Cue"'),
    "commented header": "# " + CLEAN,
    "comments": CLEAN.replace("\n2", "\n# paused, then, after, a, while, resumed\n#again\n2", 1),
    "header repeated": CLEAN.replace("\n2", f"\n{HEADER}\n2", 1),
    "pandas index": numbered("," + HEADER, 0),
    "write.csv": numbered('"",' + HEADER, 1, '"{}",{}'),
    "write.table": numbered(HEADER, 7, '"{}",{}'),
    "write.table unquoted": numbered(HEADER, 1).replace(",", "\t"),
    "pandas index with no label": numbered(HEADER, 0),
    "a trial count and spare separators": numbered("trial," + HEADER, 1, "{},{},"),
    "a note of two lines": numbered(HEADER + ",note", 0, '{1},"slow,\nday {0}"'),
    "a first cell of two lines": numbered("note," + HEADER, 0, '"slow\nday {}",{}'),
    "full-width digits": CLEAN.replace("0.5", "０．５"),
    "number spellings": CLEAN.replace("0.5", " +5E-1 ").replace("-1", "−1").replace("2,1.125", "2.0,1.125"),
    "truth values": CLEAN.replace("t,1,", "t,TRUE,").replace(",0,", ",False,"),
    **{f"gap {gap}": CLEAN.replace(",,", f",{gap},") for gap in ("NA", "NaN", "n/a", "#N/A", "None", "-", " ")},
    "gzip": gzip.compress(CLEAN.encode("utf-16"), mtime=0),
    "zip": zipped({"a/t.csv": CLEAN, "__MACOSX/a/._t.csv": "x", "README.txt": "x"}),
}


@pytest.mark.parametrize("form", SAME)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, form):
    episodes = read_episodes(saved(tmp_path, SAME[form]), **OPTIONS)
    assert episodes.observations.tolist() == [[0.5, 0, 1, 1], [-1.25, 1, 0, 0], [1234.5, 0, 1, 1], [1.125, 1, 0, 0]]
    assert episodes.feature_names == ("run speed", "cue=blé", "cue=red", "lit")
    assert (episodes.actions.tolist(), episodes.action_names) == ([0, -1, 1, 0], ("left", "right"))
    assert (episodes.labels["depth"].tolist(), episodes.offsets.tolist()) == ([0, 1, 2, 3], [0, 2, 4])


REFUSED = {
    r"trials.csv, row 4 \(episode 2\): run speed is 'NaN', and an observation": CLEAN.replace("1234.5", "NaN"),
    r"row 6 \(episode 2\): cue is ''": "Title\n\n" + CLEAN.replace("red,right", ",right"),
    "row 4.*'1e40', and an observation": CLEAN.replace("1234.5", "1e40"),
    "row 4.*'12O4', but other rows hold numbers": CLEAN.replace("1234.5", "12O4"),
    "row 4.*cue is '7', but other rows hold words": CLEAN.replace("red,right", "7,right"),
    "row 5.*'Left', but 'left' in an earlier row": CLEAN.replace("left,0", "Left,0"),
    "row 4.*'red.', but 'red'": CLEAN.replace("red,right", "red.,right"),
    "row 4.*'ｒｅｄ', but 'red'": CLEAN.replace("red,right", "ｒｅｄ,right"),
    "row 4: run speed is '1.234.567'": CLEAN.replace("1234.5", "1.234.567"),
    "row 6: episode 1 began in row 2 and comes back": CLEAN + ROWS[0],
    "row 3: bout is empty": CLEAN.replace("\n1,-", "\n,-"),
    "row 3: bout is 'NA'": CLEAN.replace("\n1,-", "\nNA,-"),
    "row 3: bout is '01', but '1'": CLEAN.replace("\n1,-", "\n01,-"),
    "row 3: bout is 'l', but every other": CLEAN.replace("\n1,-", "\nl,-"),
    "row 3: it may be data or a comment": CLEAN.replace("\n1,-", "\n#1,-"),
    **{
        f"row {row}: it may be data or a comment": CLEAN.replace(f"\n{row // 2},", f"\n{mark}{row // 2},")
        for row, mark in ((2, "# "), (4, "##"))
    },
    "row 6: it may be data or a comment": re.sub(r"\n(\d)", r"\n#\1", CLEAN) + "#2,,,,,\n",
    "no rows of data. Rows that begin with # are comments": re.sub(r"\n(\d)", r"\n# \1", CLEAN),
    "row 6: 'Total' looks like a summary": CLEAN + "Total,9,red,left,2,6",
    "row 6: a second header moves": CLEAN + "bout,lit,cue,choice,run speed,depth\n3,1,red,left,2,6",
    "row 2: it has more cells": CLEAN.replace(".", ","),
    "row 2: each row either starts with a row name": numbered(HEADER + ",note", 1, '"{}",{},'),
    "row 3: it has more cells": "Title\n" + numbered("trial," + HEADER, 1, "{},{},unnamed"),
    "row 2: a quote opens here": numbered(HEADER + ",note", 0, '{1},"'),
    "row 3: a cell is missing": CLEAN.replace("run speed", "run_speed").replace(",", " "),
    "no column named choice. Did you mean choise": CLEAN.replace("choice", "choise"),
    "two columns are named cue": CLEAN.replace("depth", "depth,cue"),
    "is empty": "\n",
    "holds 2 tables": zipped({"a.csv": CLEAN, "b.csv": CLEAN}),
    "is a workbook": zipped({"[Content_Types].xml": "x"}),
    "damaged": gzip.compress(CLEAN.encode())[:-12],
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_doubtful_table_is_refused_with_its_row(tmp_path, message):
    with pytest.raises(InputError, match=message):
        read_episodes(saved(tmp_path, REFUSED[message]), **OPTIONS)


def test_unquoted_decimal_commas_do_not_pass_for_row_names(tmp_path):
    with pytest.raises(InputError, match="row 2: it has more cells"):
        read_episodes(saved(tmp_path, "day,x\n1,0,5\n2,0,7\n"), episode=FILE, observations="x")


@pytest.mark.parametrize(
    ("cells", "separator", "options", "expected"),
    [
        (["1,234", "0,125"], ";", {}, [1.234, 0.125]),
        (["1,234", "2.5"], "\t", {}, [1234, 2.5]),
        (["1.234", "2,5"], ";", {}, [1234, 2.5]),
        (["1.234", "2"], ",", {}, [1.234, 2]),
        (["1,234", "2"], ";", {"decimal": ","}, [1.234, 2]),
        (["1,234", "2"], ";", {"decimal": "."}, [1234, 2]),
    ],
)
def test_what_settles_the_decimal_mark(tmp_path, cells, separator, options, expected):
    assert column(tmp_path, cells, "labels", separator, **options).labels["x"].tolist() == expected


def test_another_column_settles_the_mark_unless_it_has_words_or_defies_the_separator(tmp_path):
    def first(content):
        return read_episodes(saved(tmp_path, content), episode=FILE, observations="x").observations[0, 0]

    assert (first("x;other\n1,234;0,5"), first('x,other\n"1,234",0.5')) == (np.float32(1.234), 1234)
    for content in ("x;note\n1,234;0,5\n2;slow", "x;version\n1,234;2.1", 'x,keys\n1.234,"1,2"'):
        with pytest.raises(InputError, match=r"row 2: x is '1.234'.*Pass decimal="):
            first(content)


@pytest.mark.parametrize(
    ("cells", "options", "codes", "names"),
    [
        (["0", "1.0", "NA", "null"], {}, [0, 1, -1, -1], ("0", "1")),
        (["2", "1"], {}, [2, 1], ("0", "1", "2")),
        (["2", "1", "0"], {"categories": {"x": [1, 2]}, "no_response": 0}, [1, 0, -1], ("1", "2")),
        (["−1", "+1", ""], {}, [0, 1, -1], ("-1", "1")),
        (["-1", "0", "1"], {"no_response": -1}, [-1, 0, 1], ("0", "1")),
        (["-1", "0", "1"], {"categories": {"x": [-1, 0, 1]}}, [0, 1, 2], ("-1", "0", "1")),
        (["TRUE", "FALSE"], {}, [1, 0], ("0", "1")),
        (["+", "-"], {}, [0, 1], ("+", "-")),
        (["R", "L", "late"], {"no_response": "late"}, [1, 0, -1], ("L", "R")),
        (["space", "None"], {"categories": {"x": ["None", "space"]}}, [1, 0], ("None", "space")),
    ],
)
def test_actions(tmp_path, cells, options, codes, names):
    episodes = column(tmp_path, cells, "action", **options)
    assert (episodes.actions.tolist(), episodes.action_names) == (codes, names)


@pytest.mark.parametrize(
    ("cells", "role", "options", "message"),
    [
        (["0", "1", "-1"], "action", {}, "row 4: x is '-1'.*no_response=.*categories="),
        (["0", "1", "99"], "action", {}, "row 4: x is '99'"),
        (["0", "0.5"], "action", {}, "row 3: x is '0.5'"),
        (["0", "1", "late"], "action", {}, "row 4: x is 'late'.*no_response="),
        (["space", "None"], "action", {}, "row 3: x is 'None', which may be a response"),
        (["", "NA"], "action", {}, "no other row has a response"),
        (["a", "c"], "action", {"categories": {"x": ["a", "b"]}}, "row 3: x is 'c', which is not among"),
        (["1.234", "987"], "observations", {}, "row 2: x is '1.234'.*decimal="),
        (["1.234", "0.5"], "observations", {"decimal": ","}, "one decimal mark throughout"),
        (["5%", "12.5%"], "observations", {}, "an amount or a category"),
        (["0.5 s", "2 s"], "labels", {}, "an amount or a category"),
        ([f"w{count}" for count in range(1001)], "observations", {}, "over 1000 different words"),
        (["9007199254740993"], "labels", {}, "too large"),
        (["a"], "labels", {"categories": {"y": ["a"]}}, "categories names y"),
        (["a"], "labels", {"categories": {"x": [1, 1.0]}}, "each value once"),
        (["a"], "labels", {"decimal": "comma"}, "decimal is 'comma'"),
    ],
)
def test_a_doubtful_column_is_refused(tmp_path, cells, role, options, message):
    with pytest.raises(InputError, match=message):
        column(tmp_path, cells, role, **options)


def test_listed_categories_fix_the_order_and_may_include_the_gap(tmp_path):
    episodes = column(tmp_path, ["2", "NaN", "1.0"], "observations", categories={"x": [2, 1, 3, ""]})
    assert episodes.observations.tolist() == [[1, 0, 0, 0], [0, 0, 0, 1], [0, 1, 0, 0]]
    assert episodes.feature_names == ("x=2", "x=1", "x=3", "x=")


def test_the_kinds_of_label(tmp_path):
    path = saved(tmp_path, "X,x,y,n,cue\n1,0.5,1,2.0,none\n2,1.5,NA,3,NA\n")
    labels = {"position": ["x", "y"], "count": "n", "y": "y", "cue": ["cue"]}
    found = read_episodes(path, episode=FILE, observations="n", labels=labels).labels
    np.testing.assert_array_equal(found["position"], [[0.5, 1], [1.5, np.nan]], strict=True)
    np.testing.assert_array_equal(found["count"], [2, 3], strict=True)
    np.testing.assert_array_equal(found["y"], [1, np.nan], strict=True)
    assert found["cue"].tolist() == ["none", ""]
    with pytest.raises(InputError, match="cue is 'none', but a vector takes numbers"):
        read_episodes(path, episode=FILE, observations="n", labels={"both": ["x", "cue"]})


def test_files_share_one_coding_and_no_episode(tmp_path):
    paths = [saved(tmp_path, "b,x\n1,z\n1,y\n", "s1.csv"), saved(tmp_path, gzip.compress(b"X;B\na;1\n"), "s2.csv.gz")]
    saved(tmp_path, "junk", "._s1.csv")
    for source in (paths, str(tmp_path / "*.csv*")):
        episodes = read_episodes(source, episode="b", observations="x", action="x", group=FILE)
        assert (episodes.lengths.tolist(), episodes.groups.tolist()) == ([2, 1], ["s1", "s2"])
        assert episodes.actions.tolist() == episodes.observations.argmax(axis=1).tolist() == [2, 1, 0]
    assert episodes.select([1]).action_names == ("a", "y", "z")
    with pytest.raises(InputError, match=r"s3.csv, row 2 \(episode 4\): x is '7'"):
        read_episodes([*paths, saved(tmp_path, "b,x\n4,7\n", "s3.csv")], episode="b", observations="x")


def test_files_of_one_name_are_told_apart_by_folder(tmp_path):
    paths = [saved(tmp_path, "x\n1\n", f"{name}/events.tsv") for name in ("a[1]", "b")]
    episodes = read_episodes(paths, episode=FILE, observations="x", group=FILE)
    assert episodes.groups.tolist() == ["a[1]/events.tsv", "b/events.tsv"]


def test_groups_may_take_turns_and_reuse_episode_ids(tmp_path):
    path = saved(tmp_path, "who,day,b,x\n08,1,1.1,0\n07,1,1.1,1\n08,1,1.1,2\n08,1,1.10,3\n07,1,1.1,4\n08,2,1.10,5\n")
    episodes = read_episodes(path, episode=["day", "b"], observations="x", action="x", labels="x", group="who")
    assert episodes.observations[:, 0].tolist() == [0, 2, 1, 4, 3, 5]
    assert episodes.actions.tolist() == episodes.labels["x"].tolist() == [0, 2, 1, 4, 3, 5]
    assert (episodes.lengths.tolist(), episodes.groups.tolist()) == ([2, 2, 1, 1], ["08", "07", "08", "08"])


def test_bad_paths_and_options(tmp_path):
    path = saved(tmp_path, CLEAN)
    for paths, options, message in [
        (tmp_path / "absent.csv", {}, "Cannot read"),
        (tmp_path / "*.tsv", {}, "No file matches"),
        (tmp_path, {}, "is a folder"),
        ([path, tmp_path / "*.csv"], {}, "named twice"),
        ([], {}, "list of files is empty"),
        (np.zeros((2, 2)), {}, "from_arrays"),
        (path, {"observations": []}, "observations must name"),
        (path, {"episode": None}, "episode must name"),
        (path, {"action": ["choice"]}, "not a column's name"),
    ]:
        with pytest.raises(InputError, match=message):
            read_episodes(paths, **OPTIONS | options)


def test_the_limits(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "MAX_BYTES", 2**20)
    for content in (gzip.compress(b"0" * 2**21), zipped({"t.csv": "0" * 2**21})):
        with pytest.raises(InputError, match="unpacks to more than the limit of 1 MB"):
            read_episodes(saved(tmp_path, content), **OPTIONS)
    monkeypatch.setattr(trials, "MAX_VALUES", 15)
    with pytest.raises(InputError, match="4 steps of 4 features"):
        read_episodes(saved(tmp_path, CLEAN), **OPTIONS)


def test_the_real_reversal_task(real_data):
    files = sorted((real_data.parent / "fitzgerald2017").glob("sub-*.tsv"))
    if not files:
        pytest.skip("fitzgerald2017 is not in the data folder")
    episodes = read_episodes(
        files, episode=FILE, group=FILE, observations=["onset", "outcome"], action="chose_old", labels="truecond"
    )
    plain = np.concatenate([np.loadtxt(file, skiprows=1) for file in files])
    assert (len(set(episodes.groups)), set(episodes.lengths), (episodes.actions < 0).sum()) == (79, {128}, 295)
    np.testing.assert_array_equal(episodes.observations, plain[:, [0, 2]].astype(np.float32))
    np.testing.assert_array_equal(episodes.actions, np.nan_to_num(plain[:, 4], nan=-1))
    np.testing.assert_array_equal(episodes.labels["truecond"], plain[:, 5])


def test_the_real_bandit_task(real_data):
    path = real_data.parent / "dezfouli2019" / "choices_diagno.csv.zip"
    if not path.exists():
        pytest.skip("dezfouli2019 is not in the data folder")
    episodes = read_episodes(path, episode="trial", group="ID", observations="reward", action="key", labels="diag")
    assert (len(episodes), episodes.steps, len(set(episodes.groups))) == (101 * 12, 132_251, 101)
    assert (episodes.action_names, episodes.actions[:3].tolist()) == (("R1", "R2"), [1, 0, 0])
    assert set(episodes.labels["diag"]) == {"Bipolar", "Depression", "Healthy"}
