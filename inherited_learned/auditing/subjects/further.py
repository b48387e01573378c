"""The option `baselines`, made into rungs: in one way for modules, whole networks and arrays."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from inherited_learned.auditing.baselines.altered import MATCHED, TUNED, AlteredTwins, Matched, Tuned
from inherited_learned.auditing.baselines.baseline import Baseline, Cohort
from inherited_learned.auditing.baselines.ceiling import Ceiling
from inherited_learned.auditing.plan import Plan
from inherited_learned.auditing.subjects.subjects import built_by, is_factory
from inherited_learned.errors import InputError
from inherited_learned.models.seeding import seeded
from inherited_learned.networks.network import Network

Alter = Callable[[AlteredTwins], Sequence[Any]]  # gives the members of such a baseline


def further_members(
    plan: Plan, trained: Sequence[Any], count: int, alter: Alter | None, adopt: Callable[[Any], Any] | None = None
) -> dict[str, Cohort]:
    """Each baseline of networks, whose members `as_networks` has yet to adapt. A factory makes `count` of them.

    `alter` is None if the networks' weights are out of reach. `adopt` is called on each member that the user gave.
    """
    found = {}
    for name, given in ({MATCHED: Matched() if alter else None} | dict(plan.options.baselines)).items():
        if given is None or isinstance(given, Ceiling):
            continue
        if not isinstance(given, AlteredTwins | Tuned):
            own = _users_own(name, given, plan, trained, count)
            found[name] = replace(own, networks=list(map(adopt, own.networks))) if adopt else own
        elif alter is None:
            raise InputError(
                f"Baseline {name!r} changes the weights of a torch.nn.Module, and this audit has none. Make those "
                "networks yourself, and give them as a list under a name of your own."
            )
        elif isinstance(given, AlteredTwins):
            found[name] = Cohort(alter(given), is_contrasted=True, is_altered=True)
        else:
            prefix = "" if name == TUNED else f"{name}, "
            gains = {prefix + rung: Cohort(alter(each), is_altered=True) for rung, each in given.candidates().items()}
            found |= gains | {name: Cohort([], is_contrasted=True, among=tuple(gains))}
    return found


def as_networks(
    members: Mapping[str, Cohort], adapt: Callable[[Any, str], Network], plan: Plan, *, sees_the_future: bool = False
) -> dict[str, Cohort]:
    """With any ceiling. `adapt(member, words)` gives each member as a network."""
    rungs = {}
    for name, cohort in members.items():
        networks = [adapt(each, f"network {at} of baseline {name!r}") for at, each in enumerate(cohort.networks)]
        rungs[name] = replace(cohort, networks=networks)
    for name, given in plan.options.baselines.items():
        if isinstance(given, Ceiling):
            rungs[name] = given.cohort(plan.observed, plan.options.seed, sees_the_future=sees_the_future)
    return rungs


def _users_own(name: str, given: Any, plan: Plan, trained: Sequence[Any], count: int) -> Cohort:
    paired = isinstance(given, Baseline) and given.paired
    if isinstance(given, Baseline):
        with seeded(plan.options.seed):
            members = list(given.networks(trained, plan.episodes))
    elif isinstance(given, list | tuple):
        members = list(given)
    elif is_factory(given):
        members = [built_by(given, plan.options.seed + 2**21 + number) for number in range(count)]
    else:
        members = [given]
    if not members or (paired and len(members) != len(trained)):
        wanted = f"one for each of the {len(trained)} trained" if paired else "one or more"
        raise InputError(f"Baseline {name!r} has {len(members)} networks. Give {wanted}.")
    return Cohort(members, paired=paired, is_contrasted=True)
