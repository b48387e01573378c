"""Files that could be read without a fault and yet wrongly, each beside a file like it that must pass."""

import json
import zipfile

import numpy as np
import pandas as pd
import pytest

from inherited_learned import InputError, read_episodes
from inherited_learned.data.bouts import read_csv
from inherited_learned.envs.graph import read_graph

OPTIONS = {"episode": "who", "observations": "won", "action": "key"}
IDS = 2**60 + np.repeat([1, 2, 7001, 7002], 30)


def trials(seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"who": np.repeat(list("abcd"), 30), "trial": np.tile(np.arange(30), 4)})
    return table.assign(key=rng.choice(["left", "right"], 120), won=rng.integers(0, 101, 120))


def workbook(path, header=True, **sheets):
    pytest.importorskip("openpyxl")
    with pd.ExcelWriter(path, engine="openpyxl") as writer:
        for count, (name, table) in enumerate(sheets.items()):
            table.to_excel(writer, sheet_name=name, index=False, header=header or count == 0)
    return path


def saved(table, path):
    if path.suffix == ".xlsx":
        return workbook(path, trials=table)
    if path.suffix == ".parquet":
        table.to_parquet(path)
    elif path.suffix == ".json":
        path.write_text(json.dumps(table.to_dict("records")))
    else:
        table.to_csv(path, index=False)
    return path


@pytest.mark.parametrize(
    ("change", "header"),
    [
        (lambda t: t.rename(columns={"won": "points"}), True),
        (lambda t: t.drop(columns="key"), True),
        (lambda t: t.set_axis(["Person", "Nr", "Taste", "Punkte"], axis=1), True),
        (lambda t: t, False),
        (lambda t: t.drop(columns="who"), True),
        (lambda t: t.set_axis(["Person", "Nr", "Taste", "Punkte"], axis=1).iloc[:, ::-1], True),
    ],
)
def test_a_second_sheet_of_trials_is_refused(tmp_path, change, header):
    path = workbook(tmp_path / "t.xlsx", header, spring=trials()[:90], autumn=change(trials()[90:]))
    with pytest.raises(InputError, match="sheet 'autumn'"):
        read_episodes(path, **OPTIONS)


def test_sheets_of_people_totals_and_notes_are_passed_over(tmp_path):
    table = trials()
    path = workbook(
        tmp_path / "t.xlsx",
        people=pd.DataFrame({"who": list("abcd"), "age": 30, "hand": "left", "score": 7}),
        trials=table,
        totals=table.groupby(["who", table.trial // 10]).won.sum().reset_index(),
        notes=pd.DataFrame({"column": ["who", "key", "won"], "meaning": ["who it is", "the key", "what was won"]}),
    )
    assert read_episodes(path, **OPTIONS).steps == 120


def with_formula(tmp_path, column, result=None):
    """`result` is what a program saves beside the formula."""
    table = trials().astype(object)
    table.loc[2, column] = "=1+1"
    path = workbook(tmp_path / "t.xlsx", trials=table)
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name).decode() for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in members.items():
            for unsaved in ("><f>1+1</f><v /></c>", "><f>1+1</f><v></v></c>", "><f>1+1</f><v/></c>"):
                text = text.replace(unsaved, result or unsaved)
            archive.writestr(name, text)
    return path


@pytest.mark.parametrize(("column", "result"), [("key", None), ("won", "><f>1+1</f><v>0</v></c>")])
def test_a_formula_that_was_never_calculated_is_refused(tmp_path, column, result):
    with pytest.raises(InputError, match=r"row 4: the formula in [CD]4 has no saved value"):
        read_episodes(with_formula(tmp_path, column, result), **OPTIONS)


def test_formulas_with_a_value_or_in_a_spare_column_pass(tmp_path):
    assert read_episodes(with_formula(tmp_path, "trial"), **OPTIONS).steps == 120
    assert read_episodes(with_formula(tmp_path, "won", "><f>1+1</f><v>2</v></c>"), **OPTIONS).observations[2] == 2
    assert read_episodes(with_formula(tmp_path, "key", ' t="str"><f>""</f><v></v></c>'), **OPTIONS).actions[2] == -1


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("a (1).csv", lambda t: t),
        ("backup.csv", lambda t: t.astype({"won": float})),
        ("a.xlsx", lambda t: t),
        ("early.csv", lambda t: t[:12]),
        ("a - Copy.csv", lambda t: t.assign(won=[7, *t.won[1:]])),
    ],
)
@pytest.mark.parametrize("group", ["who", "<file>"])
def test_a_copy_of_a_file_is_refused(tmp_path, name, change, group):
    files = [saved(own, tmp_path / f"{who}.csv") for who, own in trials().groupby("who")]
    options = OPTIONS | {"episode": "<file>", "group": group}
    assert len(read_episodes(files, **options)) == 4
    with pytest.raises(InputError, match=r"a\.csv and .* hold the same rows"):
        read_episodes([*files, saved(change(trials()[:30]), tmp_path / name)], **options)


def test_people_with_one_schedule_and_numbered_downloads_are_no_copies(tmp_path):
    names = ["data.csv", "data (1).csv", "data (2).csv"]
    files = [saved(trials(seed)[:30].drop(columns="who"), tmp_path / name) for seed, name in enumerate(names)]
    assert len(read_episodes(files, episode="<file>", observations="trial")) == 3
    with pytest.raises(InputError, match="DataFrame 1 and DataFrame 3"):
        read_episodes([trials(0), trials(1), trials(0)], **OPTIONS)


@pytest.mark.parametrize("orient", ["columns", "index"])
@pytest.mark.parametrize("label", ["{}", "trial_{}"])
def test_json_rows_follow_their_numbers_where_keys_were_sorted_as_text(tmp_path, orient, label):
    def read(table, sort_keys):
        table = table.rename(index=label.format)
        (tmp_path / "t.json").write_text(json.dumps(json.loads(table.to_json(orient=orient)), sort_keys=sort_keys))
        return read_episodes(tmp_path / "t.json", **OPTIONS, labels="trial").labels["trial"].tolist()

    assert read(trials()[:30], True) == list(range(30))
    assert read(trials()[:30].set_axis(range(30, 0, -1)), False) == list(range(30))
    for shuffled in (trials()[29::-1], trials()[:30].sample(frac=1, random_state=0)):
        with pytest.raises(InputError, match=r"row numbers .* out of order"):
            read(shuffled, False)


def test_a_json_column_that_leaves_out_its_gaps_moves_no_row(tmp_path):
    (tmp_path / "t.json").write_text(json.dumps({"key": {"0": "l", "2": "r"}, "x": {"0": 0, "1": 1, "2": 2}}))
    episodes = read_episodes(tmp_path / "t.json", episode="<file>", observations="x", action="key")
    assert episodes.actions.tolist() == [0, -1, 1]


@pytest.mark.parametrize("name", ["t.csv", "t.json", "t.parquet"])
def test_long_ids_stay_apart(tmp_path, name):
    table = trials().assign(who=pd.array(IDS, dtype=object)).astype(object)
    table.loc[120] = None
    episodes = read_episodes(saved(table, tmp_path / name), **OPTIONS, group="who")
    assert episodes.groups.tolist() == [str(number) for number in IDS[::30]]


@pytest.mark.parametrize(
    ("name", "ids"),
    [
        *((name, IDS.astype(float)) for name in ("t.csv", "t.json", "t.parquet")),
        ("t.xlsx", IDS),
        ("t.xlsx", np.repeat([1234567890123450, 1234567890123460], 60)),
        ("t.csv", IDS.astype(float).astype(int)),
        ("t.csv", IDS // 10**4 * 10**4 + np.repeat([0, 10**4], 60)),
        ("t.csv", [f"{number:.1f}" for number in IDS]),
        ("t.csv", "1.23457E+11"),
        ("t.parquet", np.repeat([20240101, 20240102, 20240103], 40).astype(np.float32)),
    ],
)
def test_ids_that_were_rounded_are_refused(tmp_path, name, ids):
    with pytest.raises(InputError, match="lost to rounding"):
        read_episodes(saved(trials().assign(who=ids), tmp_path / name), **OPTIONS)


@pytest.mark.parametrize(
    ("name", "ids"),
    [
        ("t.xlsx", IDS[::30].astype(str)),
        ("t.xlsx", 10**14 + np.arange(4)),
        ("t.csv", ["1e+05", "2e+05", "1e-03", "1700000000000.5"]),
        ("t.csv", (1_700_000_000_123 + np.arange(4)) * 10**6),
        ("t.parquet", 2.0**52 + np.arange(4)),
    ],
)
def test_ids_that_are_exact_pass(tmp_path, name, ids):
    assert len(read_episodes(saved(trials().assign(who=np.repeat(ids, 30)), tmp_path / name), **OPTIONS)) == 4


def test_the_maze_readers_refuse_rounded_ids_and_a_second_sheet(tmp_path):
    visits = pd.DataFrame({"mouse": 2.0**60, "bout": 0, "node": [0, 1, 3]})
    edges = pd.DataFrame({"source": [0, 1], "target": [1, 3]})
    with pytest.raises(InputError, match="lost to rounding"):
        read_csv(walks := saved(visits, tmp_path / "walks.csv"))
    with pytest.raises(InputError, match="lost to rounding"):
        read_graph(saved(edges, tmp_path / "edges.csv"), walks)
    with pytest.raises(InputError, match="sheet 'more'"):
        read_graph(workbook(tmp_path / "e.xlsx", False, edges=edges, more=edges + 3), walks)


POINTS = list(range(0, 101, 5))


@pytest.mark.parametrize("role", ["observations", "labels"])
@pytest.mark.parametrize(
    ("values", "codes"),
    [
        *((POINTS, [code]) for code in (-999, 999, -99, -9, -9999, 998, -888, -77, -999.99, -32768)),
        (POINTS, [-999, -998]),
        ([0, 50, 100], [-99]),
        ([0, 100], [999]),
        ([-100, 0, 100], [-999]),
    ],
)
def test_a_code_for_a_gap_is_no_amount(values, codes, role):
    options = {"episode": "<file>", "observations": "one", role: "x"}
    table = pd.DataFrame({"x": [*values, *codes], "one": 1})
    with pytest.raises(InputError, match=f"x is '{codes[0]}', .*code for a gap"):
        read_episodes(table, **options)
    assert read_episodes(table, **options, categories={"x": [*values, *codes]}).steps == len(table)


@pytest.mark.parametrize(
    "values", [range(100), range(-99, 100), range(0, 1000, 9), [0, 99], [-99, 0, 99], [-9, 0, 1], [-1, *POINTS]]
)
def test_amounts_that_look_like_codes_pass(values):
    episodes = read_episodes(pd.DataFrame({"x": values}), episode="<file>", observations="x")
    assert episodes.observations[:, 0].tolist() == list(values)


@pytest.mark.parametrize("as_file", [False, True])
def test_a_typed_table_keeps_its_types(tmp_path, as_file):
    table = pd.DataFrame(
        {
            "who": ["NA", "NA", "JB"],
            "cue": pd.Categorical(["1", "2", "3"]),
            "item": ["007", "008", "010"],
            "region": ["NA", "EU", None],
            "key": ["left", "NA", "right"],
            "amount": ["0.5", "1", "NA"],
        }
    )
    source = saved(table, tmp_path / "t.parquet") if as_file else table
    labels = ["cue", "item", "region", "amount"]
    episodes = read_episodes(source, episode="who", group="who", observations="cue", action="key", labels=labels)
    assert (episodes.groups.tolist(), episodes.actions.tolist()) == (["NA", "JB"], [0, -1, 1])
    assert episodes.feature_names == ("cue=1", "cue=2", "cue=3")
    expected = {"cue": [1, 2, 3], "item": list(table.item), "region": ["NA", "EU", ""], "amount": [0.5, 1, np.nan]}
    np.testing.assert_equal(episodes.labels, expected)
