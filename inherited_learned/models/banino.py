"""The path-integration network of Banino et al. (2018)."""

from typing import Annotated

import torch
from torch import Tensor, nn

from inherited_learned.components.options import Share, Units, whole
from inherited_learned.envs.arena import HEADING_CELLS, PLACE_CELLS

_CELLS = PLACE_CELLS + HEADING_CELLS


class BaninoNetwork(nn.Module):
    """An LSTM, a linear layer whose units are the ones scored for gridness, dropout, and the two kinds of cell."""

    def __init__(
        self,
        features: int,
        *,
        hidden_size: Units = 128,
        units: Annotated[int, whole(1, 2048)] = 512,
        dropout: Share = 0.5,
    ) -> None:
        super().__init__()
        self.start = nn.Linear(_CELLS, 2 * hidden_size)  # the initial output and cell, from the first codes
        self.core = nn.LSTM(features, hidden_size, batch_first=True)
        self.linear = nn.Linear(hidden_size, units, bias=False)
        self.dropout = nn.Dropout(dropout)
        self.head = nn.Linear(units, _CELLS)
        self._initialise_as_published()

    def forward(self, inputs: Tensor, first_codes: Tensor) -> Tensor:
        """(paths, steps, 268): the log-probabilities of the place cells, and then of the head-direction cells."""
        logits = self.head(self.dropout(self.linear(self.states(inputs, first_codes))))
        return torch.cat([part.log_softmax(dim=2) for part in logits.split([PLACE_CELLS, HEADING_CELLS], dim=2)], dim=2)

    def states(self, inputs: Tensor, first_codes: Tensor) -> Tensor:
        """(paths, steps, hidden): the LSTM's output."""
        return self.core(inputs, [part.contiguous() for part in self.start(first_codes)[None].chunk(2, dim=2)])[0]

    @torch.no_grad()
    def _initialise_as_published(self) -> None:
        """Sonnet's rule: truncated normal weights scaled by fan-in, and no bias but the forget gate's."""
        hidden = self.core.hidden_size
        for name, parameter in self.named_parameters():
            if parameter.ndim == 1:
                parameter.zero_()
            else:
                sd = (self.core.input_size + hidden if name.startswith("core") else parameter.shape[1]) ** -0.5
                nn.init.trunc_normal_(parameter, std=sd, a=-2 * sd, b=2 * sd)
        self.core.get_parameter("bias_ih_l0")[hidden : 2 * hidden] = 1
        # Their LSTM has one bias. Training both of PyTorch's would double its learning rate.
        self.core.get_parameter("bias_hh_l0").requires_grad_(False)
