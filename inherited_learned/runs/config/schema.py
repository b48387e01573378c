"""Every config key, and what it may hold. Checking needs no heavy library, so that a slip is answered at once."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from inherited_learned.errors import InputError, suggest

Settings = dict[str, Any]  # flat, by dotted key; a group's own key holds its name, as in {"env": "tree"}

FILE_KEYS = ("env.data", "env.edges")  # the digest of what they hold stands in for them
CHOICE_ENVS = ("reversal", "bandit", "choices")
PRESET_MODELS = {"fitzgerald2017": "filter", "dezfouli2019": "q_learning"}  # each data set's own cognitive model
LEVELS = ("none", "quick", "probes", "full", "dynamics")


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


def names(wanted: str) -> Rule:
    """One, or several in their order."""

    def listed(value: Any) -> list:
        return value if isinstance(value, list) else [value]

    return Rule(
        f"{wanted}, or a list of them in brackets, each once",
        lambda value: (
            all(type(each) in (str, int, float) and each != "" for each in listed(value))
            and 0 < len(listed(value)) == len(set(map(str, listed(value))))
        ),
        lambda value: list(map(str, listed(value))),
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

_FRACTION = number("a fraction between 0 and 1", lambda value: 0 < value < 1)
_PROBABILITY = number("a probability", lambda value: 0 <= value <= 1)
_FROM_ZERO = number("a number from 0", lambda value: value >= 0)

_COMMON = {
    "seed": SEED,
    "train.epochs": whole(1, 100_000),
    "train.lr": POSITIVE,
    "train.batch_size": whole(1, 100_000),
    "train.validate_every": whole(1, 100_000),
    "analysis.level": one_of(*LEVELS),
    "analysis.seed": SEED,
    "device": one_of("auto", "cpu", "cuda"),
    "output_dir": TEXT,
    "checkpoint_seconds": _FROM_ZERO,
    "force": FLAG,
    "dry_run": FLAG,
}
_MAZE = {
    "target": one_of("state_policy", "actions"),
    "train.clip_norm": POSITIVE,
    "train.chunk_length": whole(1, 100_000),
    "train.carry_state": FLAG,
    "train.pseudocount": POSITIVE,
    "train.fused": FLAG,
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
}
_IRL = {
    "target": one_of("irl", "state_policy", "actions"),
    "irl.epochs": whole(1, 100_000),
    "irl.lr": POSITIVE,
    "irl.discount": _FRACTION,
    "irl.iterations": whole(1, 100_000),
    "irl.l2": _FROM_ZERO,
    "irl.clamp": POSITIVE,
}
_ARENA = {
    "train.epochs": whole(0, 100_000),
    "train.epoch_paths": whole(1, 20_000),
    "train.clip_value": POSITIVE,
    "analysis.level": one_of(*LEVELS[:-1]),
    "analysis.bins": whole(10, 64),
    "analysis.grid_threshold": number("a number", lambda value: True),
    "analysis.null_draws": whole(1, 100),
}
_CHOICES = {
    "target": one_of("actions"),
    "train.clip_norm": POSITIVE,
    "train.fused": FLAG,
    "train.batch_size": whole(1, 1024),
    "train.epoch_steps": whole(1, 100_000),
    "train.stopping_fraction": optional(_FRACTION),
    "analysis.level": one_of(*LEVELS[:-1]),
}
_PRETRAINING = {
    "pretrain.agents": optional(whole(2, 20_000)),
    "pretrain.finetune_epochs": whole(1, 100_000),
    "pretrain.finetune_lr": POSITIVE,
}
# The keys outside `env` that an environment adds to the common ones. It must leave any other unset.
_BY_ENV = {"tree": _MAZE, "radial": _MAZE, "graph": _MAZE, "tmaze": _MAZE | _IRL, "arena": _ARENA}
_BY_ENV |= {"reversal": _CHOICES, "bandit": _CHOICES, "choices": _CHOICES | _PRETRAINING}
_ARENA_ONLY = {"encoding": ("velocity", "tiles"), "architecture": ("banino",)}

_SPLIT = {"validation_fraction": _FRACTION, "split_seed": SEED}
_POLICY = {"hidden_size": whole(1, 1024), "dropout": number("a fraction from 0 to below 1", lambda p: 0 <= p < 1)}
_EPISODES = whole(2, 20_000)
_CLASSES = optional(whole(1, 1000))


def _simulation(place: str) -> dict[str, Rule]:
    only = Rule(f"simulated, since the {place} has no real data", lambda value: value == "simulated")
    return {"data": only, "episodes": _EPISODES, "data_seed": SEED}


def _file(holding: str) -> Rule:
    return TEXT._replace(wanted=f"the path of a CSV of {holding}, or example")


_COLUMN = optional(TEXT._replace(wanted="a column's name"))
_COLUMNS, _VALUES = optional(names("a column's name")), optional(names("a value"))
TABLE_KEYS = {  # how a user's own table of choices is read
    **dict.fromkeys(("participant", "choice", "reward", "stimulus", "session", "trial", "context", "correct"), _COLUMN),
    **dict.fromkeys(("episode", "inputs", "labels", "keep"), _COLUMNS),
    **dict.fromkeys(("responses", "no_response"), _VALUES),
    "decimal": optional(one_of(".", ",")),
}
_AGENT = {"optimal": _PROBABILITY, "max_steps": whole(2, 1000), **_SPLIT}
GROUPS: dict[str, dict[str, dict[str, Rule]]] = {
    "env": {
        "radial": {**_simulation("radial maze"), **_AGENT},
        "tmaze": {**_simulation("T-maze"), "length": whole(2, 100), **_AGENT},
        "arena": _simulation("arena"),
        "reversal": {**_simulation("reversal task"), "agent": one_of("sr", "q_learning"), **_SPLIT},
        "bandit": {
            **_simulation("bandit"),
            "agent": one_of("q_learning", "actor_critic"),
            "trials": whole(2, 10_000),
            "drift": _PROBABILITY,
            **_SPLIT,
        },
        "choices": {
            "data": TEXT._replace(wanted=f"{', '.join(PRESET_MODELS)}, or the path of a table of trials"),
            "simulated": FLAG,
            "model": optional(one_of("q_learning", "actor_critic", "filter", "sr")),
            "folds": whole(2, 1000),
            "fold": whole(0, 999),
            "split_seed": SEED,
            **TABLE_KEYS,
        },
        "graph": {
            "edges": _file("edges"),
            "data": _file("trajectories"),
            "directed": FLAG,
            "simulated": FLAG,
            "start": optional(TEXT),
            "goal": optional(TEXT),
            "holdout": optional(TEXT),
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
        "random": {"seed": SEED, "classes": _CLASSES},
        "graded": {"seed": SEED, "classes": _CLASSES, "correlation": _PROBABILITY, "triples": whole(1, 10_000)},
        "velocity": {"seed": SEED},
        "tiles": {"seed": SEED, "tiles": whole(2, 20), "features": whole(1, 128)},
    },
    "architecture": {
        **dict.fromkeys(("gru", "lstm", "mingru", "mlp"), _POLICY),
        "gtrxl": {**_POLICY, "layers": whole(1, 12), "heads": whole(1, 64), "memory": whole(1, 1000)},
        "disrnn": {
            "hidden_size": whole(1, 128),
            **dict.fromkeys(("update_layers", "choice_layers"), whole(0, 12)),
            **dict.fromkeys(("update_width", "choice_width"), whole(1, 128)),
            **dict.fromkeys(("latent_penalty", "update_penalty", "choice_penalty", "penalty_scale", "l2"), _FROM_ZERO),
            "warmup": _POLICY["dropout"],
        },
        "banino": {**_POLICY, "units": whole(1, 2048)},
    },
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
    for group, options in GROUPS.items():
        _tidy(f"{group}.name", settings.get(group), one_of(*options))
    env = settings["env"]
    if env in CHOICE_ENVS and settings["encoding"] != "onehot":
        raise InputError(f"encoding={settings['encoding']} does not go with env={env}. Use encoding=onehot.")
    for group, own in _ARENA_ONLY.items():
        if (settings[group] in own) != (env == "arena"):
            fix = f"Use {group}={' or '.join(own)}." if env == "arena" else "It needs env=arena."
            raise InputError(f"{group}={settings[group]} does not go with env={env}. {fix}")
    rules = _COMMON | _BY_ENV[env]
    for group, options in GROUPS.items():
        rules |= {group: TEXT} | {f"{group}.{key}": rule for key, rule in options[settings[group]].items()}
    for key, value in settings.items():
        if key not in rules and not (value is None and key in _MAZE):
            raise unknown_key(key, settings)
    tidied = {key: _tidy(key, settings.get(key), rule) for key, rule in rules.items()}
    _check_together(tidied)
    if env == "choices":
        tidied["env.model"] = tidied["env.model"] or PRESET_MODELS.get(tidied["env.data"])
        _check_table(tidied)
        if not tidied["pretrain.agents"]:
            tidied |= dict.fromkeys(_PRETRAINING)
    # What has no effect must not make a second run of the same thing.
    if tidied["encoding"] in ("structural", "onehot", "velocity"):
        tidied["encoding.seed"] = 0
    return {key: value for key, value in tidied.items() if not key.startswith("irl.") or tidied["target"] == "irl"}


def _check_together(settings: Settings) -> None:
    if settings["env.data"] != "simulated":
        for key in ("env.episodes", "env.data_seed"):
            if settings.get(key) is not None:
                raise InputError(f"{key} applies only to simulated mice. Drop it, or add env.data=simulated.")
    if (width := settings["architecture.hidden_size"]) % (heads := settings.get("architecture.heads", 1)):
        raise InputError(
            f"architecture.hidden_size={width} cannot be shared among architecture.heads={heads}. Use a multiple."
        )
    if settings["env"] == "tmaze" and settings["env.max_steps"] < settings["env.length"]:
        raise InputError("env.max_steps is less than env.length, so no episode would reach the junction. Raise it.")


def _check_table(settings: Settings) -> None:
    data, given = settings["env.data"], [key for key in (*TABLE_KEYS, "simulated") if settings[f"env.{key}"]]
    if data in PRESET_MODELS and given:
        raise InputError(f"env.{given[0]} is for your own table, and env.data is {data}. Set env.data to your file.")
    if data not in PRESET_MODELS and not {"participant", "choice", "reward"} <= set(given):
        raise InputError(
            f"env.data={data} is neither {' nor '.join(PRESET_MODELS)}. For your own table, name its columns: "
            "env.participant=... env.choice=... env.reward=..."
        )
    if settings["env.fold"] >= settings["env.folds"]:
        raise InputError(f"env.fold={settings['env.fold']} is too high: the folds run from 0 to env.folds − 1.")
    if settings["pretrain.agents"] and settings["env.model"] not in ("filter", "sr"):
        raise InputError(
            "pretrain.agents needs env.model=filter or env.model=sr, and a task that rewards exactly one response on "
            "each trial. In any other, what a simulated agent would have earned is unknown."
        )


def unknown_key(key: str, chosen: Settings) -> InputError:
    group, _, leaf = key.partition(".")
    owners = [name for name, keys in GROUPS.get(group, {}).items() if leaf in keys]
    if not owners:
        group, owners = "env", [name for name, keys in _BY_ENV.items() if key in keys and key not in _COMMON]
    if owners:
        owner = "tree" if "tree" in owners else owners[0]
        return InputError(f"{key} does not apply to {group}={chosen.get(group)}. It needs {group}={owner}.")
    known = {"sweeps", "analysis", *_COMMON, *GROUPS, *(name for keys in _BY_ENV.values() for name in keys)}
    known |= {f"{group}.{leaf}" for group, options in GROUPS.items() for keys in options.values() for leaf in keys}
    whole_names = sorted(
        (name for name in known if name.endswith(f".{key}")), key=lambda name: (name not in _COMMON, name)
    )
    hint = f"Did you mean {whole_names[0]}?" if whole_names else suggest(key, known)
    return InputError(f"There is no option {key}. {hint if len(hint) < 100 else 'See --help and --cfg job.'}")


def _tidy(key: str, value: Any, rule: Rule) -> Any:
    if not rule.accepts(value):
        raise InputError(f"{key}={value} will not do: it must be {rule.wanted}.")
    return rule.tidy(value)
