"""`start=`: the states that the engine is given for each network's own step-0 weights."""

import copy

import numpy as np
import pytest

import inherited_learned as il
from benchmarks.planted import built
from tests.auditing import habits
from tests.auditing.cases import Stock, sequences
from tests.auditing.habits import states

EPISODES = sequences()
FIRST, SECOND, START, OTHER = (built(Stock, seed) for seed in range(4))


@pytest.fixture
def subjects_of():
    return lambda model, **options: habits.subjects_of(model, EPISODES, **options)


def test_each_model_gets_the_states_of_its_own_start(subjects_of):
    subjects = subjects_of([FIRST, SECOND], start=[START.state_dict(), OTHER], untrained=Stock)
    np.testing.assert_array_equal(states(subjects.starts), states(subjects_of([START, OTHER]).trained))
    without = subjects_of([FIRST, SECOND], untrained=Stock)
    np.testing.assert_array_equal(states(subjects.twins), states(without.twins))
    assert not without.starts


def test_a_start_alone_gives_the_twins_that_untrained_does(subjects_of):
    ours, theirs = subjects_of(FIRST, start=START), subjects_of(FIRST, untrained=START)
    np.testing.assert_array_equal(states(ours.twins), states(theirs.twins))
    assert (ours.step_zero, ours.provisional, ours.twin_origin) == (1, "", theirs.twin_origin)
    shared = subjects_of([FIRST, SECOND], start=[START, START])
    assert (len(shared.starts), len(shared.twins)) == (2, 3)


def test_an_unchanged_network_is_noted(subjects_of):
    for start, noted in ((copy.deepcopy(FIRST), True), (START, False)):
        notes = subjects_of(FIRST, start=start, untrained=Stock).notes
        assert any("are the trained weights" in note for note in notes) == noted


@pytest.mark.parametrize(
    ("start", "message"),
    [([START, OTHER], "for each model"), (Stock, "goes in untrained="), (FIRST.state_dict(), "share their memory")],
)
def test_a_bad_start_names_its_cause(subjects_of, start, message):
    with pytest.raises(il.InputError, match=message):
        subjects_of(FIRST, start=start)
