"""What is audited, in the one form that modules, whole networks and bare arrays all take."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from inherited_learned.auditing.baselines.baseline import START, TRAINED, TWINS, Cohort
from inherited_learned.auditing.plan import Plan
from inherited_learned.errors import InputError
from inherited_learned.models.seeding import seeded
from inherited_learned.networks.network import Network

_SAME_INPUTS = (
    "Every network is given the same recorded inputs. If the trained network's actions shaped those inputs, the twins "
    "replay its trajectories"
)
ONE_TWIN = "There is one untrained network, so the spread between initialisations is unknown. Pass several."
NAMES = {TRAINED: "trained network", TWINS: "untrained twin", START: "the start of network"}  # before their numbers


@dataclass(frozen=True, eq=False, kw_only=True)
class Subjects:
    """The networks of one audit, and what its report must say of them."""

    description: str  # of the states
    trained: Sequence[Network]
    twins: Sequence[Network]
    twin_origin: str
    starts: Sequence[Network] = ()  # each trained network with its own step-0 weights; or none
    swapped: Sequence[Network] = ()  # each trained network at the layer of `swap_layer=`, if that is another
    further: Mapping[str, Cohort] = field(default_factory=dict)  # other baselines, by name
    step_zero: int = 0  # how many twins, from the first, have the user's own weights while the rest are generic
    provisional: str = ""  # why credit for learning is not safe against these twins
    doubt: str = ""  # why no verdict is safe, whether it gives credit or not
    unfair: Mapping[str, str] = field(default_factory=dict)  # by baseline: why a difference from it shows nothing
    kept: Sequence[str] = ()  # the parts of the trained network that the twins keep
    has_noise: bool = False  # whether the networks draw noise of their own
    notes: Sequence[str] = ()

    @property
    def cohorts(self) -> dict[str, Cohort]:
        """In the order of the ladder."""
        starts = {START: Cohort(self.starts, paired=True)} if self.starts else {}
        return {TWINS: Cohort(self.twins), **starts, TRAINED: Cohort(self.trained), **self.further}

    def without(self, baseline: str) -> "Subjects":
        """With one of the further baselines left out."""
        return replace(self, further={name: each for name, each in self.further.items() if name != baseline})

    @property
    def reference(self) -> str:
        """The rung that the verdicts compare with."""
        return START if self.starts else TWINS


def replay_notes(plan: Plan, *, plays: bool) -> list[str]:
    """Only a network that acts, and then sees more, can have shaped its own inputs."""
    episodes = plan.episodes
    if not plays and (episodes.actions is None or episodes.steps == len(episodes)):
        return []
    is_open_loop = plan.options.makes_edits and not plays
    return [f"{_SAME_INPUTS}, and the lesions are open-loop." if is_open_loop else f"{_SAME_INPUTS}."]


def unfair_noise(trained: bool, baselines: Mapping[str, bool]) -> dict[str, str]:
    """By baseline, why a difference from it shows nothing. The arguments say which networks draw noise."""
    why = "only one of the two networks draws noise, which alone changes what can be read. Give both the same noise"
    return {rung: why for rung, noisy in baselines.items() if noisy != trained}


def is_factory(given: Any) -> bool:
    """Whether it makes networks, and is not one itself."""
    is_network = hasattr(given, "trace") or hasattr(given, "forward")
    return isinstance(given, type) or (callable(given) and not is_network)


def built_by(factory: Callable[..., Any], seed: int) -> Any:
    """A factory takes a seed, or else draws from the global generators."""
    parameters = inspect.signature(factory).parameters.values()
    positional = [each for each in parameters if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)]
    needed = [each.name for each in positional if each.default is each.empty]
    if len(needed) > 1:
        raise InputError(f"The factory needs {', '.join(needed)}. Wrap it in a function of a seed.")
    with seeded(seed):
        if needed:
            return factory(seed)
        return factory(seed=seed) if any(each.name == "seed" for each in parameters) else factory()
