"""Every config key, and what it may hold. Checking needs no heavy library, so that a slip is answered at once."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from inherited_learned.errors import InputError, suggest

Settings = dict[str, Any]  # flat, by dotted key; a group's own key holds its name, as in {"env": "tree"}

LEVELS = ("none", "quick", "full")


class Rule(NamedTuple):
    wanted: str
    accepts: Callable[[Any], bool]
    tidy: Callable[[Any], Any] = lambda value: value  # so that equal values, like 1 and 1.0, give one identity


def whole(low: int, high: int) -> Rule:
    return Rule(f"a whole number from {low} to {high}", lambda value: type(value) is int and low <= value <= high)


def number(wanted: str, test: Callable[[float], bool]) -> Rule:
    return Rule(wanted, lambda value: type(value) in (int, float) and math.isfinite(value) and test(value), float)


def one_of(*choices: str) -> Rule:
    return Rule(" or ".join(choices), lambda value: value in choices)


def optional(rule: Rule) -> Rule:
    unset = (None, "none", "None")
    return Rule(
        f"{rule.wanted}, or null",
        lambda value: value in unset or rule.accepts(value),
        lambda value: None if value in unset else rule.tidy(value),
    )


def list_of(rule: Rule) -> Rule:
    return Rule(
        f"a list in brackets, each entry {rule.wanted}",
        lambda values: isinstance(values, list) and len(values) > 0 and all(map(rule.accepts, values)),
        lambda values: sorted(set(map(rule.tidy, values))),
    )


FLAG = Rule("true or false", lambda value: type(value) is bool)
TEXT = Rule("a name", lambda value: type(value) in (str, int) and value != "", str)
SEED = whole(0, 2**32 - 1)
POSITIVE = number("a number above 0", lambda value: value > 0)

_COMMON = {
    "seed": SEED,
    "target": one_of("state_policy", "actions"),
    "train.epochs": whole(1, 100_000),
    "train.lr": POSITIVE,
    "train.batch_size": whole(1, 100_000),
    "train.clip_norm": POSITIVE,
    "train.chunk_length": whole(1, 100_000),
    "train.carry_state": FLAG,
    "train.pseudocount": POSITIVE,
    "train.validate_every": whole(1, 100_000),
    "train.fused": FLAG,
    "analysis.level": one_of(*LEVELS),
    "analysis.seed": SEED,
    "analysis.paper_probe_steps": whole(10, 10**7),
    "analysis.paper_probe_c": POSITIVE,
    "analysis.penalty_path": list_of(POSITIVE),
    "analysis.readout_noise": POSITIVE,
    "analysis.lookup_window": whole(1, 64),
    "analysis.permutations": whole(1, 10**6),
    "analysis.lesion_to": list_of(one_of("zero", "mean")),
    "analysis.lesion_controls": whole(1, 100),
    "analysis.rollouts": whole(1, 20_000),
    "analysis.rollout_steps": whole(1, 2000),
    "analysis.splits": whole(2, 1000),
    "analysis.embedding_steps": whole(10, 20_000),
    "device": one_of("auto", "cpu", "cuda"),
    "output_dir": TEXT,
    "checkpoint_seconds": number("a number from 0", lambda value: value >= 0),
    "force": FLAG,
    "dry_run": FLAG,
}
_SPLIT = {"validation_fraction": number("a fraction between 0 and 1", lambda value: 0 < value < 1), "split_seed": SEED}
_POLICY = {"hidden_size": whole(1, 1024), "dropout": number("a fraction from 0 to below 1", lambda p: 0 <= p < 1)}
_EPISODES = whole(2, 20_000)
GROUPS: dict[str, dict[str, dict[str, Rule]]] = {
    "env": {
        "radial": {
            "data": Rule("simulated, since the radial maze has no real data", lambda value: value == "simulated"),
            "episodes": _EPISODES,
            "data_seed": SEED,
            "optimal": number("a probability", lambda value: 0 <= value <= 1),
            "max_steps": whole(2, 1000),
            **_SPLIT,
        },
        "tree": {
            "data": TEXT,
            "cohort": one_of("restricted", "unrestricted"),
            "holdout": optional(TEXT),
            "episodes": optional(_EPISODES),
            "data_seed": optional(SEED),
            **_SPLIT,
        },
    },
    "encoding": {
        "structural": {"seed": SEED},
        "onehot": {"seed": SEED},
        "random": {"seed": SEED, "classes": optional(whole(1, 1000))},
    },
    "architecture": {"gru": _POLICY, "mlp": _POLICY},
    "launcher": {
        "local": {"jobs": optional(whole(1, 1024)), "mem_gb": POSITIVE},
        "slurm": {
            "partition": optional(TEXT),
            "account": optional(TEXT),
            "timeout_min": whole(1, 10**6),
            "mem_gb": whole(1, 10**4),
            "cpus": whole(1, 1024),
            "gpus": whole(0, 64),
            "array_parallelism": whole(1, 10**5),
            "wait": FLAG,
        },
    },
}


def flatten(config: Mapping[str, Any], prefix: str = "") -> Settings:
    flat: Settings = {}
    for key, value in config.items():
        if isinstance(value, Mapping):
            flat |= flatten(value, f"{prefix}{key}.")
        else:
            flat[prefix[:-1] if key == "name" and prefix else f"{prefix}{key}"] = value
    return flat


def nest(settings: Settings) -> dict[str, Any]:
    config: dict[str, Any] = {}
    for key, value in settings.items():
        group, _, leaf = f"{key}.name".partition(".") if key in GROUPS else key.partition(".")
        (config.setdefault(group, {}) if leaf else config)[leaf or group] = value
    return config


def section(settings: Settings, group: str) -> Settings:
    """The keys under `group`, without its prefix."""
    return {key.removeprefix(f"{group}."): value for key, value in settings.items() if key.startswith(f"{group}.")}


def checked(settings: Settings) -> Settings:
    """The settings in their one canonical form, or an error that names the first wrong one."""
    rules = dict(_COMMON)
    for group, options in GROUPS.items():
        rules[group] = one_of(*options)
        _tidy(f"{group}.name", settings.get(group), rules[group])
        rules |= {f"{group}.{key}": rule for key, rule in options[settings[group]].items()}
    for key in settings:
        if key not in rules:
            raise unknown_key(key, settings)
    tidied = {key: _tidy(key, settings.get(key), rule) for key, rule in rules.items()}
    if tidied["env.data"] != "simulated":
        for key in ("env.episodes", "env.data_seed"):
            if tidied[key] is not None:
                raise InputError(f"{key} applies only to simulated mice. Drop it, or add env.data=simulated.")
    if tidied["encoding"] != "random":
        tidied["encoding.seed"] = 0  # it has no effect, so it must not make a second run of the same thing
    return tidied


def unknown_key(key: str, chosen: Settings) -> InputError:
    group, _, leaf = key.partition(".")
    owners = [name for name, keys in GROUPS.get(group, {}).items() if leaf in keys]
    if owners:
        return InputError(f"{key} does not apply to {group}={chosen.get(group)}. It needs {group}={owners[0]}.")
    known = {"sweeps", "analysis", *_COMMON, *GROUPS}
    known |= {f"{group}.{leaf}" for group, options in GROUPS.items() for keys in options.values() for leaf in keys}
    whole_names = sorted(name for name in known if name.endswith(f".{key}"))
    hint = f"Did you mean {whole_names[0]}?" if whole_names else suggest(key, known)
    return InputError(f"There is no option {key}. {hint if len(hint) < 100 else 'See --help and --cfg job.'}")


def _tidy(key: str, value: Any, rule: Rule) -> Any:
    if not rule.accepts(value):
        raise InputError(f"{key}={value} will not do: it must be {rule.wanted}.")
    return rule.tidy(value)
