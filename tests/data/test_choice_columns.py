"""Rewards on any scale, outcomes after the choice, signals, traits, and folds of episodes. All tables are simulated."""

import io
from functools import cache

import numpy as np
import pandas as pd
import pytest

from inherited_learned import InputError
from inherited_learned.data.choices import Layout, read_choices
from inherited_learned.envs.agents import bayesian_filter, q_learning
from inherited_learned.envs.baselines import forgetting
from inherited_learned.envs.choice_dataset import trials_of
from inherited_learned.envs.schedules import simulate
from inherited_learned.runs.config.compose import compose
from inherited_learned.runs.config.tasks import TaskBuilder
from inherited_learned.tasks.choices.latent_table import latent_table
from tests.helpers import read_task

KEYS = ["env=choices", "env.folds=2", "env.participant=who", "env.choice=key", "env.reward=won"]
TWO_STEP = """\
who,key,won,planet,alien,forgone,bold,group,age
ann,left,1,red,3,40,0.5,patient,31
ann,,,,,,0.1,,31
ann,right,0,blue,None,0,,,31
ann,right,0,blue,1,20,-2,,31
bob,right,1,red,4,20,1.5,control,
bob,left,0,blue,1,40,0.2,control,
"""


def reversals(people=4, trials=60, accuracy=0.85, reliability=0.85, seed=0):
    rng, count = np.random.default_rng(seed), people * trials
    best = np.arange(count) // 15 % 2
    key = best ^ (rng.random(count) > accuracy)
    won = (key == best) ^ (rng.random(count) > reliability)
    columns = {"who": np.repeat(list("abcdefgh")[:people], trials), "day": np.arange(count) // 20}
    return pd.DataFrame(columns | {"state": best, "best": best, "key": key, "won": 1 * won, "right": 1 * (key == best)})


@cache
def settings_for(*words):
    return compose([*KEYS, "env.data=t.csv", *words])[0].settings


@pytest.fixture
def task_of(tmp_path):
    def build(table, *words):
        (tmp_path / "t.csv").write_text(table if isinstance(table, str) else table.to_csv(index=False))
        return TaskBuilder().build(settings_for(*words) | {"env.data": str(tmp_path / "t.csv")})

    return build


def stored(task, tmp_path):
    (tmp_path / "task.npz").write_bytes(task.pack())
    return read_task(tmp_path / "task.npz")


@pytest.mark.parametrize(("loss", "win", "divisor"), [(0, 1, 1), (-1, 1, 1), (2, 10, 1), (0, 100, 100), (-25, 25, 25)])
def test_a_model_sees_the_same_task_in_any_units(task_of, tmp_path, loss, win, divisor):
    table = reversals()
    table.loc[5, "key"] = None
    plain = task_of(table, "env.model=filter")
    task = stored(task_of(table.assign(won=np.where(table.won, win, loss)), "env.model=filter"), tmp_path)
    given = np.where(table.key.isna(), 0, np.where(table.won, win, loss))
    assert task.episodes.labels["reward"].tolist() == trials_of(task.episodes).raw_reward.tolist() == given.tolist()
    assert trials_of(task.episodes).reward.tolist() == plain.episodes.labels["reward"].tolist()
    assert task.episodes.observations[1:60, 1].tolist() == (given[:59] / divisor).tolist()
    assert task.scale_metrics.get("scale/divisor/last_reward", 1) == divisor
    ours, theirs = (simulate(bayesian_filter(), t.train, t.coding, np.random.default_rng(0)) for t in (task, plain))
    assert ours.actions.tolist() == theirs.actions.tolist() != task.train.actions.tolist()
    earned = np.where(ours.actions < 0, 0, np.where(theirs.labels["reward"], win, loss))
    assert ours.labels["reward"].tolist() == earned.tolist()
    assert ours.observations[1:60, 1].tolist() == (earned[:59] / divisor).tolist()


@pytest.mark.parametrize("agent", [q_learning(), forgetting()], ids=lambda agent: agent.title)
def test_parameters_in_the_users_units_give_the_same_choices_from_the_users_rewards(task_of, agent):
    task, fitted = task_of(reversals().assign(won=lambda table: 200 * table.won - 50)), {"beta": 4, "initial": 0.25}
    assert agent.in_user_units(fitted, task.coding) == {"initial/in_user_units": 0, "beta/in_user_units": 0.02}
    trials = trials_of(task.episodes)
    in_points = agent.replay(trials._replace(reward=trials.raw_reward), 2, beta=0.02, initial=0)
    np.testing.assert_allclose(in_points.probabilities, agent.replay(trials, 2, **fitted).probabilities)
    assert agent.in_user_units(fitted, task_of(reversals()).coding) == {}


def test_the_scale_comes_from_the_training_participants_alone(task_of, caplog):
    table = reversals().assign(won=lambda table: 150 * table.won - 50)
    first = task_of(table)
    assert not caplog.text
    table.loc[table.who.isin(first.validation.groups), "won"] *= 100
    held, trained = task_of(table, "env.model=q_learning"), task_of(table, "env.fold=1")
    assert "'last reward' reaches a size of 1e+04 in the held-out trials, but only 100" in caplog.text
    assert held.coding == first.coding
    assert (held.coding.reward_range, trained.coding.reward_range) == ((-50, 100), (-5000, 10_000))
    assert held.digest == trained.digest != first.digest


def test_a_rare_large_loss_stays_within_a_networks_range_and_so_does_an_input(task_of):
    table = reversals().assign(won=50, offer=lambda table: 100 + 200 * table.best)
    table.loc[3::60, "won"] = -1150
    task = task_of(table, "env.inputs=offer")
    assert task.coding.scales == (1, 115, 200)
    assert (task.episodes.observations * task.coding.divisors)[4].tolist() == [table.key[3], -1150, 100]


def test_an_outcome_reaches_the_network_on_the_next_trial_and_a_signal_never(task_of, tmp_path):
    words = "env.after=[planet,alien,forgone]", "env.categorical=alien", "env.signal=bold"
    task = stored(built := task_of(TWO_STEP, *words), tmp_path)
    assert (task.coding, task.digest) == (built.coding, built.digest)
    seen = pd.DataFrame(task.episodes.observations * task.coding.divisors, columns=task.coding.names)
    assert seen.iloc[:, 3:].to_dict("list") == {
        "last planet red": [0, 1, 0, 0, 0, 1],
        "last alien 1": [0, 0, 0, 0, 0, 0],
        "last alien 3": [0, 1, 0, 0, 0, 0],
        "last alien 4": [0, 0, 0, 0, 0, 1],
        "last alien missing": [0, 0, 0, 1, 0, 0],
        "last forgone": pytest.approx([0, 40, 0, 0, 0, 20]),
    }
    np.testing.assert_equal(trials_of(task.episodes).after[:3], [[1, 1, 40], [np.nan] * 3, [0, np.nan, 0]])
    np.testing.assert_allclose(task.episodes.labels["signal"], [0.5, 0.1, np.nan, -2, 1.5, 0.2])
    table = latent_table(task, {}, np.full((6, 2), 0.5)).iloc[3]
    assert (table.after_planet, table.after_alien, table.after_forgone, table.signal) == ("blue", "1", 20, -2)


def test_numbers_in_an_input_can_stand_for_categories(task_of):
    task = task_of(reversals().assign(cue=np.arange(240) % 3 * 50), "env.inputs=cue", "env.categorical=cue")
    assert task.coding.names[2:] == ("cue=0", "cue=50", "cue=100")
    assert task.episodes.observations[:3, 2:].tolist() == np.eye(3).tolist()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("env.after=planet env.inputs=Planet", "planet is not known before the choice"),
        ("env.after=bold env.signal=bold", "which the network is given"),
        ("env.signal=planet", "row 2.*must hold numbers"),
        ("env.signal=age", "never varies"),
        ("env.categorical=alien", "which is not in env.inputs"),
        ("env.after=planet env.model=filter pretrain.agents=4", "does not go with env.after"),
        ("env.split_by=episode env.folds=3", "3 folds need as many episodes"),
    ],
)
def test_columns_that_cannot_serve_are_refused(task_of, words, message):
    with pytest.raises(InputError, match=message):
        task_of(TWO_STEP, *words.split())


def test_traits_are_the_columns_that_are_constant_within_each_participant(task_of):
    traits = task_of(TWO_STEP, "env.keep=[group,age,bold]").traits
    np.testing.assert_equal(traits, {"group": ["patient", "control"], "age": [31, np.nan]})


def test_folds_of_episodes_share_out_each_participants_evenly(task_of, tmp_path):
    words = "env.episode=day", "env.split_by=episode", "env.folds=3"
    tasks = [stored(task_of(reversals(), *words, f"env.fold={fold}"), tmp_path) for fold in range(3)]
    assert (sum(task.held_out for task in tasks) == 1).all()
    assert all(task.validation.groups.tolist() == list("abcd") for task in tasks)
    assert tasks[0].units[:4].tolist() == ["a_1", "a_2", "a_3", "b_1"]
    assert task_of(reversals(people=1), *words).held_out.sum() == 1
    with pytest.raises(InputError, match=r"env\.split_by=episode"):
        task_of(reversals(people=1), "env.episode=day")


def test_a_share_of_participants_is_held_out_whole_and_folds_are_so_anyway(task_of):
    share = "env.folds=null", "env.fold=null", "env.validation_fraction=0.5", "env.split_by=group"
    task = task_of(reversals(), "env.episode=day", *share)
    assert len(set(task.train.groups)) == len(set(task.validation.groups)) == 2
    assert compose(["env=choices", "env.split_by=group"])[0].settings == compose(["env=choices"])[0].settings


JSPSYCH = """\
who,task,block,key,won
a,welcome,,space,
a,fixation,1,null,
a,choice,1,f,1
a,fixation,1,null,
a,Choice,1.0,null,
a,choice,2,j,0
b,choice,1,j,1
b,choice,2,f,1
"""


@pytest.mark.parametrize(
    ("only", "choices"),
    [
        (["task:choice"], [0, -1, 1, 1, 0]),
        (["task:choice", "block:1"], [0, -1, 1]),
        (["block", "task:choice", "task:welcome"], [0, -1, 1, 1, 0]),
        (["won"], [0, 1, 1, 0]),
    ],
)
def test_rows_that_are_no_trials_can_be_left_out(tmp_path, only, choices):
    table = pd.read_csv(io.StringIO(JSPSYCH), dtype=str, na_filter=False)
    assert read(tmp_path, table, only=only).actions.tolist() == choices
    with pytest.raises(InputError, match=r"no row in which task is choise\. Did you mean choice"):
        read(tmp_path, table, only=["task:choise"])


def test_many_rows_without_a_response_bring_a_note(task_of, caplog):
    assert task_of(JSPSYCH, "env.only=task:choice").episodes.steps == 5
    assert not caplog.text
    task_of(JSPSYCH.replace("a,welcome,,space,\n", ""))
    assert "43% of the rows have no response" in caplog.text


def test_printed_numbers_are_numbers_unless_they_name_responses_stimuli_or_categories(tmp_path):
    table = reversals().assign(cue=lambda table: [f"({k}, 1)" for k in table.best], rt=np.arange(240) / 100)
    printed = table.assign(**{name: [f"[{value}]" for value in table[name]] for name in ("won", "rt", "key")})
    keys = {"stimulus": "cue", "labels": ["rt", "cue"], "inputs": ["rt"], "categorical": ["cue"]}
    np.testing.assert_equal(read(tmp_path, printed, **keys).labels, read(tmp_path, table, **keys).labels)
    with pytest.raises(InputError, match=r"not one plain number.*env\.categorical"):
        read(tmp_path, printed, inputs=["cue"])


def read(tmp_path, table, **keys):
    table.to_csv(tmp_path / "t.csv", index=False)
    return read_choices(tmp_path / "t.csv", Layout(participant="who", choice="key", reward="won", **keys)).episodes


@pytest.mark.parametrize("context", [None, "state"])
@pytest.mark.parametrize(
    "recode",
    [
        lambda t: t,
        lambda t: t.assign(right=t.right == 1),
        lambda t: t.assign(right=1 - t.right),  # errors
        lambda t: t.assign(key=2 * t.key - 1, best=2 * t.best - 1, right=2 * t.right - 1),
        lambda t: t.assign(key=t.key + 1, best=t.best + 1),
        lambda t: t.assign(won=t.won * (5 + 20 * t.key)),
    ],
)
def test_accuracy_is_not_taken_for_the_better_response(tmp_path, recode, context):
    table = recode(reversals(trials=150))
    episodes = read(tmp_path, table, correct="best", context=context)
    assert (episodes.actions == episodes.labels["correct"]).mean() == (table.key == table.best).mean() > 0.8
    with pytest.raises(InputError, match="not whether the choice was right"):
        read(tmp_path, table, correct="right", context=context)


def test_true_better_responses_pass_in_small_samples_and_in_rich_and_poor_blocks(tmp_path):
    for seed in range(40):
        read(tmp_path, reversals(1, 30, 0.7, 0.6, seed), correct="best", context="state")
    table = reversals(trials=600)
    chance = np.array([[0.35, 0.05], [0.65, 0.95]])[table.best, table.key]  # 0 pays less where it is the better one
    table["won"] = 1 * (np.random.default_rng(1).random(len(table)) < chance)
    assert read(tmp_path, table, correct="best").labels["correct"].tolist() == table.best.tolist()
