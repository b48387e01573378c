"""One of the package's own networks, or any other `Model`, as the audit sees it."""

from collections.abc import Callable
from typing import Any

from inherited_learned.data.episodes import Edit, Episodes
from inherited_learned.models.disrnn import DisRNN
from inherited_learned.models.model import Model
from inherited_learned.models.policies import LSTMPolicy
from inherited_learned.models.replay import replay
from inherited_learned.networks.network import Network, Played, Score


class PolicyNetwork(Network):
    """Its outputs are the probabilities of the actions. `make` gives the model, which is built when it is needed."""

    can_edit = True

    def __init__(self, make: Callable[[], Model], words: str, score: Score | None = None) -> None:
        self.words, self.score, self._make = words, score, make

    def trace(self, episodes: Episodes, edit: Edit | None = None) -> Played:
        """By `replay`."""
        return Played(*replay(self._make(), episodes, edit=edit))

    def model(self) -> Model:
        """In evaluation mode."""
        return self._make().eval()

    def call(self) -> tuple[Any, ...]:
        """It needs no layer and no forward."""
        return (self.model(),)


def described_policy(policy: Model) -> str:
    """Its states, in words."""
    return f"the states of the policy ({type(policy).__name__}, {policy.hidden_size} units)"


def policy_notes(policy: Model) -> list[str]:
    """What a report must say of this architecture."""
    notes = [] if policy.propagates else ["Lesions do not propagate: these states are not carried to the next step."]
    if isinstance(policy, LSTMPolicy):
        notes.append("The LSTM's hidden state is studied. Its cell state can carry what a lesion erases.")
    if isinstance(policy, DisRNN):
        notes.append(
            "The DisRNN runs without its noise, so a probe can read even a closed latent. The scores with read-out "
            "noise show how much rests on such faint traces."
        )
    return notes
