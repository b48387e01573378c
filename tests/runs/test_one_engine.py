"""A run's study and its audit give each quantity one value, and fit each probe once."""

from collections import Counter

import pytest

import inherited_learned as il
from inherited_learned.auditing.measures.decoding.decoding import Decoding, NoisyDecoding
from tests.helpers import LIGHT, run_here

pytestmark = [pytest.mark.system, pytest.mark.xdist_group("engine")]
TREE = ["env=tree", "env.data=simulated", "env.episodes=30", "architecture.hidden_size=8", "train.epochs=3", *LIGHT]


@pytest.fixture(scope="module")
def studied(tmp_path_factory):
    """The run, analysed in two levels, and how often each label was decoded from each network."""
    output, fits, decoded = tmp_path_factory.mktemp("engine"), Counter(), Decoding._decoded

    def counted(self, traced, tokens, targets):
        rung = "start" if (traced.baseline, traced.number) == ("untrained", 0) else traced.baseline
        fits.update((rung, traced.number, isinstance(self, NoisyDecoding), target.name) for target in targets)
        return decoded(self, traced, tokens, targets)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Decoding, "_decoded", counted)
        for level in ("probes", "full"):
            (folder,) = run_here(output, *TREE, "analysis.lesion_controls=2", f"analysis={level}")
        run = il.load_run(folder.path)
        return run, run.audit(), fits


def test_the_study_and_the_audit_agree(studied):
    run, report, _ = studied
    metrics, node = run.metrics, report.findings["node"]
    assert report.setup.paired and report.setup.steps == run.task.episodes.steps
    ratio = metrics["probe/node/untrained/bits"] / metrics["probe/node/trained/bits"]
    assert metrics["audit/node/untrained"] / metrics["audit/node/trained"] == pytest.approx(ratio) != 1
    for stage, rung in (("untrained", "start"), ("trained", "trained")):
        assert metrics[f"probe/node/{stage}"] == pytest.approx(node.rungs[rung].accuracy)
        assert metrics[f"probe/node/{stage}_noisy"] == pytest.approx(node.rungs[f"{rung}_noisy"].accuracy)
        assert metrics[f"r2/depth/{stage}"] == pytest.approx(metrics[f"audit/depth/{stage}"])
        assert metrics[f"pc1_rho/{stage}"] == pytest.approx(
            report.findings["depth"].shapes[rung][0].components[0], 1e-4
        )
    assert metrics["reference/untrained_readout/accuracy"] == pytest.approx(report.readout["start"].accuracy)
    first = report.lesions[0]
    assert (first.name, first.intact) == ("PC1", pytest.approx(metrics["val/ll_bits"], abs=1e-5))
    assert first.change.value == pytest.approx(metrics["lesion_to_mean/pc1/trained/delta_ll_bits"])
    assert sum(first.controls) / 2 == pytest.approx(metrics["lesion_to_mean/matched_pc1/trained/delta_ll_bits"])


def test_no_probe_is_fitted_twice(studied):
    run, report, fits = studied
    assert fits["trained", 0, False, "node"] == 1 and set(fits.values()) == {1}
    assert {f"audit/{name}": value for name, value in report.metrics().items()}.items() < run.metrics.items()
