"""Two commands are one run exactly if they ask for the same thing of the same data."""

from functools import cache

import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from inherited_learned.runs.config.compose import compose
from inherited_learned.runs.config.identity import training_identity, training_settings
from inherited_learned.runs.config.settings import FILE_KEYS
from inherited_learned.runs.config.tasks import TaskBuilder
from tests.data.test_frames import saved
from tests.seeded import seeded

KEYS = ["env=choices", "env.data=t.csv", "env.folds=2", "env.participant=who", "env.choice=key", "env.reward=won"]
KEYS += ["env.after=planet", "env.signal=bold", "env.inputs=offer", "env.keep=rt"]
TRIALS = pd.DataFrame(
    {
        "who": [*"aaabbb"],
        "key": [*"lrrlrl"],
        "won": [-50, 100, 0, 25, -50, 75],
        "planet": [*"xyxxyy"],
        "bold": [0.5, -0.25, 1.5, 0.75, 0.1, 2],
        "offer": [1, 2, 3, 30, 2, 1],
        "rt": [*"uvwuvw"],
    }
)
VALUES = st.booleans() | st.integers(-9, 9) | st.floats(allow_nan=False) | st.text("ab1,", max_size=3)
WORDS = st.text("xyz", min_size=1, max_size=4)


@cache
def settings_for(*words):
    return compose([*KEYS, *words])[0].settings


def identity(settings, digest="data"):
    return training_identity(training_settings(settings), digest)


@seeded(30)
@given(st.randoms(), st.sampled_from(["env", "train", "architecture"]), WORDS, VALUES)
def test_order_unset_keys_paths_and_other_sections_are_no_part_of_it(random, section, name, value):
    settings = settings_for()
    shuffled = dict(random.sample(list(settings.items()), len(settings)))
    harmless = {f"{section}.{name}": None} | dict.fromkeys(FILE_KEYS, name)
    harmless |= dict.fromkeys(["output_dir", "device", f"analysis.{name}", f"tracking.tags.{name}"], value)
    assert identity(shuffled | harmless) == identity(settings) != identity(settings | {f"{section}.{name}": value})


@seeded(10)
@given(VALUES)
def test_every_setting_of_the_training_is_part_of_it(value):
    settings = settings_for()
    keys = [key for key, own in training_settings(settings).items() if key not in FILE_KEYS and own != value]
    identities = {identity(settings), identity(settings, "other"), *(identity(settings | {key: value}) for key in keys)}
    assert len(identities) == len(keys) + 2 > 20


@seeded(3)
@given(
    st.tuples(
        st.sampled_from(["train.lr=0.01", "train.lr=1e-2", "train.lr=0.010"]),
        st.sampled_from(["train.clip_norm=2", "train.clip_norm=2.0"]),
        st.sampled_from(["env.labels=rt", "env.labels=[rt]"]),
        st.sampled_from(["env.fold=0", "env.split_by=group", "env.only=null"]),
    ).flatmap(st.permutations)
)
def test_the_spelling_and_order_of_a_command_are_no_part_of_it(words):
    plain = settings_for("env.labels=[rt]", "train.clip_norm=2.0", "train.lr=1.0e-2")
    assert identity(settings_for(*words)) == identity(plain) != identity(settings_for())


@seeded(20)
@given(
    st.sampled_from(["t.csv", "t.parquet", "t.json", "european.csv"]),
    st.permutations([*TRIALS.columns, "unused"]),
    st.integers(0, len(TRIALS) - 1),
    st.sampled_from(list(TRIALS.columns[1:])),
)
def test_the_data_counts_by_each_cell_in_use_and_not_by_its_format(tmp_path_factory, name, columns, row, column):
    def digest(table, name):
        path = saved(table, tmp_path_factory.getbasetemp(), name)
        return TaskBuilder().build(settings_for() | {"env.data": str(path)}).digest

    edited = TRIALS.copy()
    edited.loc[row, column] = next(value for value in TRIALS[column] if value != TRIALS[column][row])
    assert digest(TRIALS.assign(unused=row)[columns], name) == digest(TRIALS, "t.csv") != digest(edited, name)
