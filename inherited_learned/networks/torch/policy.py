"""One of the package's own networks, or any other `Model`, as the audit sees it."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor

from inherited_learned.data.episodes import Edit, Episodes
from inherited_learned.errors import InputError
from inherited_learned.models.batch import Batch
from inherited_learned.models.disrnn import DisRNN
from inherited_learned.models.model import Model, Trace
from inherited_learned.models.policies import LSTMPolicy
from inherited_learned.models.rate import RateNetwork
from inherited_learned.models.replay import on_tensors, replay
from inherited_learned.models.seeding import seeded
from inherited_learned.networks.network import Network, Played, Score
from inherited_learned.networks.scores import checked_returns
from inherited_learned.networks.torch.closed_loop import Evaluate
from inherited_learned.networks.torch.copying import copy_of


class PolicyNetwork(Network):
    """Its outputs are the probabilities of the actions. `make` gives the model, which is built when it is needed."""

    can_edit = True

    def __init__(
        self,
        make: Callable[[], Model],
        words: str,
        score: Score | None = None,
        evaluate: Evaluate | None = None,
        seed: int = 0,
    ) -> None:
        self.words, self.score, self._make = words, score, make
        self.can_play, self._evaluate, self._seed = evaluate is not None, evaluate, seed

    def trace(self, episodes: Episodes, edit: Edit | None = None) -> Played:
        """By `replay`."""
        return Played(*replay(self._make(), episodes, edit=edit))

    def play(self, edit: Edit | None) -> np.ndarray:
        """`evaluate` gets a copy whose `step` makes the edit, and the global generators in one state at every call."""
        assert self._evaluate is not None
        copy, has_stepped = cast(Model, copy_of(self._make())), False
        lesion, step = on_tensors(edit) if edit else None, copy.step

        def edited_step(batch: Batch, carry: Tensor | None = None) -> Trace:
            nonlocal has_stepped
            has_stepped = True
            return step(batch, carry, lesion)

        copy.step = edited_step  # type: ignore[assignment, method-assign]
        with seeded(self._seed), copy.analysed(), torch.no_grad():
            returned = self._evaluate(copy)
        if not has_stepped:
            raise InputError(
                "evaluate never called the `step` of the network that it was given, so no lesion could act. Play by "
                "that method, or drop evaluate=: an agent from a run is audited in its own environment."
            )
        return checked_returns(returned)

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
    if isinstance(policy, RateNetwork):
        notes.append("The rate network's currents are studied, from before its nonlinearity.")
    if isinstance(policy, DisRNN):
        notes.append(
            "The DisRNN runs without its noise, so a probe can read even a closed latent. The scores with read-out "
            "noise show how much rests on such faint traces."
        )
    return notes
