"""Further baselines for an audit, to pass as `baselines={"name": baseline}`. docs/how-to/baselines.md has each."""

from inherited_learned.auditing.baselines.altered import AlteredTwins, Kept, Matched, Tuned
from inherited_learned.auditing.baselines.ceiling import Ceiling

__all__ = ["AlteredTwins", "Ceiling", "Kept", "Matched", "Tuned"]
