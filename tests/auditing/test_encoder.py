import pytest
import torch
from torch import nn

import inherited_learned as il
from tests.auditing.wired import QUICK, TwoParts, two_inputs


def audited(model, **options):
    given = {"layer": "rnn", "encoder": "encoder", "untrained": TwoParts, "lesion_controls": 0}
    return il.audit(model, two_inputs(), **QUICK | given | options)


@pytest.mark.parametrize("paired", [False, True])
@pytest.mark.parametrize("seeds", [1, 4])
def test_each_part_gets_the_credit_for_what_was_wired_into_it(paired, seeds):
    torch.manual_seed(0)
    models = [TwoParts(sees=1, remembers=1) for _ in range(seeds)]
    report = audited(models, start=[TwoParts() for _ in models] if paired else None)
    parts = {label: [part.verdict for part in each.parts.values()] for label, each in report.findings.items()}
    assert parts == {"old": ["none", "none"], "new": ["learned", "none"], "past": ["none", "learned"]}
    numbers = report.metrics()
    assert numbers["new/encoder_trained"] > 0.95 > 0.05 > numbers["new/encoder_untrained"]
    assert numbers["past/encoder_trained"] < 0.05
    for label in parts:
        both = numbers[f"{label}/learned_encoder"] + numbers[f"{label}/learned_recurrence"]
        assert both == pytest.approx(numbers[f"{label}/learned"], abs=1e-3)


def test_the_split_is_in_every_form_of_the_report():
    report = audited(TwoParts(sees=1))
    assert "Training the encoder accounts for +" in " ".join(str(report).split())
    assert "only the encoder trained" in report.to_html()
    assert "putting the trained encoder in front" in report.methods
    assert {"learned_encoder", "learned_recurrence"} <= set(report.to_frame().name)


def test_a_recurrence_that_only_learned_to_pass_the_encoders_code_on_is_said_to_have():
    def deaf():
        network = TwoParts()
        network.rnn.weight_ih_l0.data[:, 1] = 0
        return network

    report = audited(TwoParts(sees=1), untrained=deaf)
    assert report.findings["new"].parts["recurrence"].verdict == "learned"
    assert "learning to pass it on" in " ".join(str(report).split())


class Shared(TwoParts):
    """Holds its encoder under a second name too, as Stable-Baselines3's policies do."""

    def __init__(self, **options):
        super().__init__(**options)
        self.critics_encoder, self.squash = self.encoder, nn.Tanh()


def test_an_encoder_with_two_names_is_grafted_whole():
    report = audited(Shared(sees=1), untrained=Shared)
    assert report.findings["new"].parts["encoder"].verdict == "learned"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"encoder": "encode"}, "Did you mean encoder"),
        ({"encoder": "squash"}, "has no weights"),
        ({"encoder": "out"}, "No audited layer comes after"),
        ({"encoder": "rnn"}, "No audited layer comes after"),
        ({"layer": "critics_encoder"}, "No audited layer comes after"),
        ({"encoder": nn.Linear(1, 1)}, "a submodule's name"),
    ],
)
def test_an_encoder_that_is_none_is_refused(options, message):
    with pytest.raises(il.InputError, match=message):
        audited(Shared(sees=1), untrained=Shared, **options)
