"""A network that was loaded from a run knows how it was built, and so needs no `layer=`, `forward=` or `untrained=`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

from torch import nn

from inherited_learned.auditing.plan import require_episodes
from inherited_learned.data.episodes import Episodes


@dataclass(frozen=True)
class Defaults:
    """What a run knows of one of its networks."""

    untrained: Callable[[], nn.Module]  # draws a new one from the global generators
    start: Callable[[], nn.Module]  # gives this one as it was at step 0
    # From some episodes to those that the network is to be given, and the further keywords of their audit.
    keywords: Callable[[Episodes], tuple[Episodes, dict[str, Any]]]


_OF_MODELS: WeakKeyDictionary[nn.Module, Defaults] = WeakKeyDictionary()


def register_defaults(model: nn.Module, defaults: Defaults) -> None:
    """For this very object. Nothing is attached to it, so it can be copied and saved as any module can."""
    _OF_MODELS[model] = defaults


def factory_of(model: Any) -> Callable[[], nn.Module] | None:
    """What draws new networks like it, if it was loaded from a run."""
    return _OF_MODELS[model].untrained if _is_known(model) else None


def with_defaults(model: Any, episodes: Episodes, given: Mapping[str, Any]) -> tuple[Episodes, dict[str, Any]]:
    """The episodes and the keywords to use. If the user has said how to run the network, nothing is added."""
    require_episodes(episodes)
    models = list(model) if isinstance(model, list | tuple) else [model]
    is_explained = any(given.get(name) is not None for name in ("layer", "layers", "forward"))
    if is_explained or not models or not all(map(_is_known, models)):
        return episodes, dict(given)
    shown, found = _OF_MODELS[models[0]].keywords(episodes)
    found |= {"untrained": factory_of(models[0]), "start": [_OF_MODELS[each].start() for each in models]}
    if given.get("evaluate") is not None:
        found.pop("score", None)
    if given.get("score") is not None:
        found.pop("evaluate", None)
    own = {name: value for name, value in given.items() if value is not None}
    if isinstance(own.get("kinds"), Mapping):
        own["kinds"] = {**found.get("kinds", {}), **own["kinds"]}
    return shown, found | own


def _is_known(model: Any) -> bool:
    return isinstance(model, nn.Module) and model in _OF_MODELS
