import threading

import pytest

import inherited_learned as il
from inherited_learned.auditing import cache, threads
from inherited_learned.auditing.measures.decoding import decoding
from inherited_learned.errors import InputError
from inherited_learned.models.seeding import seeded
from tests.auditing.cases import Stock, sequences


def test_threads_change_no_digit_and_never_run_a_users_code(monkeypatch):
    monkeypatch.setattr(cache, "_KEPT_BYTES", 0)  # so that a thread could not find states at hand
    callers, decoders, decode = set(), set(), decoding.decode

    def forward(model, inputs):
        callers.add(threading.current_thread())
        return model(inputs)

    def size(states, episodes):
        callers.add(threading.current_thread())
        return states.std()

    def noted(*args, **keywords):
        decoders.add(threading.current_thread())
        return decode(*args, **keywords)

    monkeypatch.setattr(decoding, "decode", noted)
    with seeded(0):
        model, start = Stock(), Stock().state_dict()
    options = {"layer": "rnn", "forward": forward, "start": start, "untrained": Stock, "twins": 2, "lesion_controls": 2}
    one, three = (il.audit(model, sequences(), statistics={"size": size}, threads=n, **options) for n in (1, 3))
    assert one.to_frame().equals(three.to_frame()) and one.to_html() == three.to_html()
    assert callers == {threading.current_thread()} < decoders


def test_few_jobs_are_made_ahead_and_an_error_ends_the_rest():
    made = []

    def jobs():
        for number in range(100):
            made.append(number)
            yield number, lambda: 1 / 0

    with pytest.raises(ZeroDivisionError):
        threads.results_of(jobs(), 2)
    assert made == [0, 1, 2]


def test_large_states_get_fewer_threads(monkeypatch):
    monkeypatch.setattr(threads, "cores", lambda: 6)
    monkeypatch.setattr(threads, "memory_gb", lambda: 16)
    assert [threads.threads_that_fit(steps, 256) for steps in (10**4, 5 * 10**5, 10**7)] == [6, 2, 1]


def test_no_threads_are_refused():
    with pytest.raises(InputError, match="threads must be a whole number"):
        il.audit(Stock(), sequences(), threads=0)
