"""The audits of commit 2b3a530, by every way in. A number may change only where it was corrected on purpose."""

import json
import math
import re
from functools import reduce
from operator import getitem
from pathlib import Path

import pytest

from tests.formats.pinned_audits import AUDITS

WORDING = {"version", "methods", "sentence", "caveats", "remarks", "reason", "notes"}
REPLACED = {"uses", "beyond_rest"}  # swaps now say whether a label is used, and the second control has gone
# A simpler allowance for few rows sets these intervals, and a gain's rung is now the mean of several twins.
ESTIMATED_ANEW = re.compile(r"/(effects|noisy|against_twins|conditional|parts)/.*/(low|high)$|/rungs/gain ×")
# Corrected on purpose. This probe is trained on a single episode, and so used to find nothing.
CORRECTED = {"of_a_stored_run": {"/lesions/1/remaining/value": 0.4367}}
CORRECTED["of_layers_and_checkpoints"] = {"/reports/2/findings/cue/noisy/verdict": "inherited"}  # by the new intervals
# Its states blow up, and the fit for this label used to be chosen by its held-out loss.
DROPPED = {"of_a_stored_maze_run": "node"}


def differences(pinned, found, place=""):
    if "/findings/" in place and ESTIMATED_ANEW.search(place):
        return
    if isinstance(pinned, dict) and isinstance(found, dict):
        for key in pinned.keys() - WORDING - REPLACED:
            yield from differences(pinned[key], found.get(key, "missing"), f"{place}/{key}")
    elif isinstance(pinned, list) and isinstance(found, list) and len(pinned) == len(found):
        for index, pair in enumerate(zip(pinned, found, strict=True)):
            yield from differences(*pair, f"{place}/{index}")
    elif isinstance(pinned, float) and isinstance(found, float | int):
        if not math.isclose(pinned, found, rel_tol=1e-3, abs_tol=1e-3):
            yield f"{place}: {pinned} became {found}"
    elif pinned != found:
        yield f"{place}: {pinned!r} became {found!r}"


def pinned(audit):
    content = json.loads((Path(__file__).with_name("audits") / f"{audit.__name__}.json").read_text(encoding="utf-8"))
    for place, value in CORRECTED.get(audit.__name__, {}).items():
        *keys, last = (int(key) if key.isdigit() else key for key in place.split("/")[1:])
        reduce(getitem, keys, content)[last] = value
    if audit.__name__ in DROPPED:
        del content["findings"][DROPPED[audit.__name__]]
    return content


@pytest.mark.parametrize("audit", AUDITS, ids=lambda audit: audit.__name__)
def test_an_audit_gives_its_pinned_numbers(audit):
    changed = list(differences(pinned(audit), json.loads(audit().to_json())))
    assert not changed, "\n".join(changed[:12])


def test_a_changed_number_or_word_is_found():
    before, after = pinned(AUDITS[0]), pinned(AUDITS[0])
    after["findings"]["cue"]["rungs"]["trained"]["score"]["low"] -= 0.003
    after["verdicts"]["cue"] = "absent"
    assert len(list(differences(before, after))) == 2
