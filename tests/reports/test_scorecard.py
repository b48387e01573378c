from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from inherited_learned.papers.disrnn.claims import DISRNN_CLAIMS
from inherited_learned.papers.mazes.claims import MAZE_CLAIMS
from inherited_learned.papers.mazes.controls import matched_rollouts, probe_gains
from inherited_learned.papers.scorecard import Claim, scorecard, verdict
from inherited_learned.reports.estimates import interval_of
from inherited_learned.reports.results import Results
from tests.helpers import result


def test_the_interval_is_students():
    values = np.random.default_rng(0).normal(size=5)
    assert interval_of(values) == pytest.approx(tuple(stats.ttest_1samp(values, 0).confidence_interval()))


@pytest.mark.parametrize(
    ("values", "paper", "expected"),
    [
        ([2.4, 2.45, 2.5], 3, "reproduced in direction"),
        ([2.5, 2.55, 2.6], 3, "reproduced"),
        ([3.5, 3.55, 3.6], 3, "reproduced in direction"),
        ([3, 3, 3], None, "reproduced in direction"),
        ([1.5, 3, 4.5], 3, "not reproduced"),  # the mean is the paper's, but the interval reaches the bound
        ([1, 1, 1], 3, "not reproduced"),
        ([0, 0.1, 0.2], 3, "not reproduced"),
    ],
)
def test_the_rule_is_the_same_on_either_side_of_a_bound(values, paper, expected):
    claim = Claim("", "", paper=paper, bound=1)
    assert verdict(claim, np.array(values)) == expected
    assert verdict(replace(claim, paper=paper and -paper, bound=-1, above=False), -np.array(values)) == expected


def first_row(seeds, changes=None):
    runs = [result(seed, -1.27 + 1e-4 * seed, changes) for seed in seeds]
    runs += [result(seed, -1.281, changes, "mlp") for seed in seeds]
    return scorecard("", "", MAZE_CLAIMS[:1], Results(runs)).rows[0][1]


def test_a_verdict_needs_three_seeds_of_full_length():
    _, ours, _, given, _ = first_row(range(3))
    assert (ours.mean, ours.paper, given.text) == (pytest.approx(0.0111), "0.0110", "reproduced")
    assert first_row(range(2))[3].text == first_row(range(3), {"train.epochs": 3})[3].text == ""
    assert (first_row([])[1].text, first_row([])[3].text) == ("missing", "")


def test_the_papers_values_meet_their_own_claims_and_the_probe_is_flagged():
    for claim in (*MAZE_CLAIMS, *DISRNN_CLAIMS):
        assert claim.find or claim.caveat
        if claim.find and claim.paper is not None:
            assert verdict(claim, np.full(3, float(claim.paper))) == "reproduced", claim.text
    (gain,) = (claim for claim in MAZE_CLAIMS if claim.text == "Training adds node discrimination")
    assert "reconstruction" in gain.caveat and not MAZE_CLAIMS[0].caveat


def test_the_surviving_share_is_of_the_paper_probes_gain():
    scores = {"paper_probe/node/{}": (0.1, 0.3), "probe/node/{}": (0.3, 0.35), "probe/node/{}_noisy": (0.2, 0.3)}
    metrics = {name.format(s): pair[i] for name, pair in scores.items() for i, s in enumerate(["untrained", "trained"])}
    cells = probe_gains(Results([result(0, -1, metrics=metrics)])).rows[0][1]
    assert [cell.mean for cell in cells] == pytest.approx([0.2, 0.05, 0.25, 0.1, 0.5])


def test_a_lesions_behaviour_is_set_against_the_intact_network_and_its_own_control():
    rates = {"none": 0.5, "pc1": 0.3, "matched_pc1": 0.2, "pcs2_4": 0.1, "matched_pcs2_4": 0.45}
    metrics = {f"rollout/{name}/trained/success": rate for name, rate in rates.items()}
    rows = matched_rollouts(Results([result(0, -1, metrics=metrics)])).rows[:2]
    assert [cell.mean for _, cells in rows for cell in cells] == pytest.approx([-0.2, -0.3, 0.1, -0.4, -0.05, -0.35])
