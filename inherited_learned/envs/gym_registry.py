"""Any registered Gymnasium environment, by its id."""

from typing import Annotated, Any

import gymnasium

from inherited_learned.components.options import text
from inherited_learned.errors import InputError, describe


def registered(
    id: Annotated[str, text("a Gymnasium id, such as CartPole-v1")], arguments: dict[str, Any] | None = None
) -> gymnasium.Env:
    """`gymnasium.make(id, **arguments)`. An id such as `module:Name-v0` imports that module first, to register it."""
    try:
        return gymnasium.make(id, disable_env_checker=True, **arguments or {})
    except (gymnasium.error.Error, ImportError) as error:
        fix = "" if ":" in id else " If a package registers it, give env.id=PACKAGE:NAME."
        raise InputError(f"Gymnasium cannot make env.id={id} ({describe(error)[:200]}).{fix}") from error
    except (TypeError, ValueError, KeyError) as error:
        raise InputError(f"Gymnasium cannot make {id} ({describe(error)[:200]}). Check env.arguments.") from error
