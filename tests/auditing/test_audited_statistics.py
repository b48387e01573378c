"""`statistics=` through each way in."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch

import inherited_learned as il
from tests.auditing.wired import QUICK, TwoParts, two_inputs


def memory(states, episodes):
    """Unit 2 is silent unless the network remembers."""
    return states[:, -1].std()


def broken(states, episodes):
    raise ValueError("<b>no</b>")


STATISTICS = {"memory": il.Statistic(memory, smallest_effect=0.01), "a <b>": broken}


@pytest.mark.parametrize("labels", [["past"], []])
def test_a_statistic_is_in_every_form_of_the_report(labels):
    torch.manual_seed(0)
    model, episodes = TwoParts(remembers=1.0), two_inputs()
    report = il.audit(model, episodes, untrained=TwoParts, statistics=STATISTICS, labels=labels, **QUICK)
    states = model.rnn(model.encoder(torch.from_numpy(episodes.observations).view(80, 8, 2)))[0].detach()
    found = report.statistics["memory"]
    assert (found.verdict, found.twins) == ("higher", (0, 0, 0))
    assert found.trained == pytest.approx(states[..., 2].numpy().std()) == report.metrics()["statistic/memory/trained"]
    assert report.statistics["a <b>"].verdict == "inconclusive"
    assert found.level == pytest.approx(0.95) and "a <b>" not in report.methods
    assert list(report.verdicts) == labels
    assert "Statistic memory: higher" in str(report) and "'memory'" in report.methods
    assert json.loads(report.to_json())["statistics"]["memory"]["verdict"] == "higher"
    assert set(report.to_frame().query("label == 'memory'").verdict) == {"higher"}
    assert '<span class="statistic">memory</span> <span class="verdict higher">' in (page := report.to_html())
    assert "&lt;b&gt;no" in page and "<b>no" not in page


def test_states_without_labels_are_paired_with_their_start():
    episodes, rng = replace(two_inputs(), labels={}), np.random.default_rng(0)
    start, *others = (scale * rng.standard_normal((episodes.steps, 2)) for scale in (1, 3, 0.2))
    report = il.audit_states(start / 2, others, episodes, start=start, statistics={"memory": memory}, progress=False)
    found = report.statistics["memory"]
    assert (found.verdict, found.against_twins.verdict) == ("lower", "inconclusive")
    assert found.difference == pytest.approx(-start[:, 1].std() / 2)


def test_a_map_shows_where_and_when_a_statistic_rose_and_measures_each_twin_once():
    sizes = []

    def counted(states, episodes):
        sizes.append(len(episodes))
        return memory(states, episodes)

    torch.manual_seed(0)
    statistics = {"memory": il.Statistic(counted, 0.01, shuffle=None)}
    steps = {1: TwoParts(), 2: TwoParts(remembers=1.0)}
    options = {"layers": ["encoder", "rnn"], "checkpoints": steps, "untrained": TwoParts, "labels": []} | QUICK
    grid = il.audit_many(TwoParts(), two_inputs(), statistics=statistics, **options)
    assert grid.to_frame().verdict.tolist() == ["same", "same", "same", "higher"]
    assert sizes.count(80) == 2 * (3 + 2 + 3)  # in each layer: the twins, the checkpoints and the matched twins
    assert grid.reports["rnn", 2].statistics["memory"].level == pytest.approx(1 - 0.05 / 4)
    assert "higher +" in str(grid) and 'class="verdict higher"' in grid.to_html()
