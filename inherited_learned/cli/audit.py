"""`audit`: the report for states in `.npz` files, or for a stored run."""

import sys
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from inherited_learned.auditing.report.forms import checked_path
from inherited_learned.auditing.report.report import Report
from inherited_learned.cli.common import read_options
from inherited_learned.errors import InputError

_NUMBERS = {"smallest_effect": float, "alpha": float, "readout_noise": float, "window": int, "folds": int, "seed": int}
_TEXTS = ("split_by", "title", "cache")
_FOR_FILES = ("trained", "untrained", "start", "labels", "kinds", "time_first", *_TEXTS, *_NUMBERS)
_ARRAY_FILES = (".npz", ".npy")


def main(words: Sequence[str]) -> int:
    """Audit what the words name, print the report and save it."""
    sources = [word for word in words if "=" not in word or Path(word).exists()]
    settings = [word for word in words if word not in sources]
    files = [Path(word).expanduser() for word in sources if word.lower().endswith(_ARRAY_FILES) or Path(word).is_file()]
    if len(sources) != (len(files) or 1):
        raise InputError("Say what to audit: one run's folder, or .npz files of states. See docs/how-to/audit.md.")
    defaults = dict.fromkeys(_FOR_FILES, "") if files else {"output_dir": "outputs", "trust_code": "false"}
    names = (f"audit-{number}.html" if number > 1 else "audit.html" for number in count(1))
    options = read_options(settings, out=next(name for name in names if not Path(name).exists()), **defaults)
    targets = [checked_path(name) for name in _listed(options["out"])]
    for target in targets:
        target.parent.mkdir(parents=True, exist_ok=True)  # now, so that a bad place is known before the work
    if files:
        report = _audit_files(files, options)
    else:
        from inherited_learned.runs.load import load_run

        trusted = options["trust_code"].lower() == "true"
        report = load_run(sources[0], output_dir=options["output_dir"], trust_code=trusted).audit()
    saved = [str(report.save(target)) for target in targets]
    encoding = sys.stdout.encoding or "utf-8"
    print(f"{report}\n\nWrote {', '.join(saved)}".replace("−", "-").encode(encoding, "replace").decode(encoding))
    return 0


def _audit_files(files: list[Path], options: dict[str, str]) -> Report:
    from inherited_learned.auditing.states import audit_states
    from inherited_learned.networks.archives import read_recording, tidy

    for path in files:
        if not path.is_file():
            raise InputError(f"There is no file {path}.")
    chosen: dict[str, object] = {name: options[name] for name in _TEXTS if options[name]}
    for name, kind in _NUMBERS.items():
        try:
            chosen |= {name: kind(options[name])} if options[name] else {}
        except ValueError as error:
            wanted = "whole number" if kind is int else "number"
            raise InputError(f"{name} must be a {wanted}, not {options[name]!r}.") from error
    kinds = [entry.rpartition(":") for entry in _listed(options["kinds"])]
    if not all(name for name, _, _ in kinds):
        raise InputError("Write kinds as LABEL:KIND, as in kinds=heading:angle,node:class.")
    if options["time_first"].lower() not in ("", "true", "false"):
        raise InputError("time_first must be true or false.")
    named = {name: _listed(options[name]) for name in ("trained", "untrained", "start", "labels")}
    time_first = {"true": True, "false": False}.get(options["time_first"].lower())
    found = read_recording(files, **named, time_first=time_first)
    if not found.episodes.labels:
        raise InputError("There is no label to audit. Save each as an array with one value a step or an episode.")
    print(f"Read {found.episodes}.{f' Not used: {found.unused}.' if found.unused else ''}", file=sys.stderr)
    chosen |= {"kinds": {tidy(name): kind for name, _, kind in kinds}, "initial_state": found.initial_state}
    return audit_states(
        found.trained, found.untrained, found.episodes, start=found.start or None, mask=found.mask, **chosen
    )


def _listed(text: str) -> list[str]:
    return [entry.strip() for entry in text.split(",") if entry.strip()]
