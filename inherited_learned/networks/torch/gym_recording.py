"""`collect_episodes`: record a policy in a Gymnasium environment, with all that it may draw from seeded."""

from collections.abc import Mapping, Sequence
from typing import Any

from inherited_learned.data.episodes import Episodes
from inherited_learned.envs.gym_episodes import Labeller, Rollout, episodes_of, require_counts, rollouts
from inherited_learned.envs.gym_lanes import space_of
from inherited_learned.envs.gym_normalisation import fixed_normalisation
from inherited_learned.errors import InputError, suggest
from inherited_learned.networks.torch.capture.hooks import seeded

_PLAYING = 5  # keeps these draws apart from all others that have the same seed


def collect_episodes(
    env: Any,
    policy: Any,
    episodes: int = 100,
    *,
    labels: Sequence[str] | Labeller = (),
    seed: int = 0,
    deterministic: bool = True,
    max_steps: int | None = None,
) -> Episodes:
    """Play whole episodes, each until it terminates or is truncated. The observation after the last action is left out.

    The environment's running normalisation is used as it stands, and is not updated.

    Args:
        env: a Gymnasium environment, a Gymnasium vector environment, or a Stable-Baselines3 `VecEnv`.
        policy: a function of one observation; a callable whose `reset()` is called before each episode; or an object
            with Stable-Baselines3's `predict`, which gets the environment's `action_masks()` if it takes them.
        episodes: how many to play.
        labels: keys of `info`; or `labels(env, observation, info)`, which returns a dict. A step's labels are those
            that came with its observation, before its action.
        seed: of the environment and of the policy's draws. In a single environment, episode `i` starts from
            `reset(seed=seed + i)`.
        deterministic: goes to `predict`.
        max_steps: where to cut an episode that has not ended.

    Examples:
        >>> import gymnasium
        >>> def spin(env, observation, info):
        ...     return {"spin": observation[3]}
        >>> played = il.collect_episodes(gymnasium.make("CartPole-v1"), lambda seen: int(seen[2] > 0), 10, labels=spin)
        >>> len(played), list(played.labels)
        (10, ['spin'])
    """
    offered: set[str] = set()

    def from_info(env: Any, observation: Any, info: dict[str, Any]) -> dict[str, Any]:
        offered.update(map(str, info))
        return {name: info.get(name) for name in names}

    if isinstance(labels, Mapping):
        raise InputError("labels takes keys of info, or one function labels(env, observation, info) that gives a dict.")
    names = [] if callable(labels) else [labels] if isinstance(labels, str) else list(labels)
    labeller = labels if callable(labels) else from_info
    played = seeded_rollouts(env, policy, episodes, seed, deterministic, max_steps, labeller)
    if missing := [name for name in names if name not in offered]:
        raise InputError(f"No step's info has the key {missing[0]!r}. {suggest(missing[0], offered)}")
    return episodes_of(played, space_of(env, "observation_space"), space_of(env, "action_space"))


def seeded_rollouts(
    env: Any,
    policy: Any,
    episodes: int,
    seed: int = 0,
    deterministic: bool = True,
    max_steps: int | None = None,
    labeller: Labeller | None = None,
) -> list[Rollout]:
    """Those of `rollouts`, with the normalisation fixed, and the global generators seeded anew for each episode.

    So an episode's noise does not depend on how long those before it were. The generators are left as they were.
    """
    require_counts(episodes, seed, max_steps)
    playing = rollouts(env, policy, episodes, seed, deterministic, max_steps, labeller)
    played = []
    with fixed_normalisation(env):
        for number in range(episodes):
            with seeded(seed + number, _PLAYING):
                played.append(next(playing))
    return played
