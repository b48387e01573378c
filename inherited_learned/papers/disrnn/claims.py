"""The claims of Zhu and Kimmel. Their paper prints no results as numbers, other than counts of latents and inputs."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from inherited_learned.papers.disrnn.people_tables import PIPELINE
from inherited_learned.papers.disrnn.tables import AGENT, HELD_OUT, OPEN, REVERSAL
from inherited_learned.papers.scorecard import Claim
from inherited_learned.reports.cells import FINE, PERCENT, TENTHS
from inherited_learned.reports.folds import folds_of
from inherited_learned.reports.results import Missing, Results, Sample, command_for

_OUR_AGENT, _NOT_PUBLIC = "our simulated agent, not theirs or their people", "their 41 participants are not public"


def _claim(where: str, text: str, quantity: str, *names: str, **rest: Any) -> Claim:
    terms = [(REVERSAL, name) for name in names]
    return Claim(where, text, quantity, lambda results: results.sample(*terms), caveat=_OUR_AGENT, **rest)


def _of_latents(text: str, quantity: str, value: Callable[[Mapping[str, float]], float], **rest: Any) -> Claim:
    def find(results: Results) -> Sample | Missing:
        found = results.sample((REVERSAL, "latent_1/sigma"))
        if isinstance(found, Missing):
            return found
        return replace(found, values=np.array([[value(run.metrics) for run in found.runs]]))

    return Claim("Fig. 6", text, quantity, find, caveat=_OUR_AGENT, **rest)


def _ranked(metrics: Mapping[str, float], variable: str) -> list[tuple[float, int]]:
    """(variance explained within sessions, number) of the open latents, the largest first, and then of none."""
    numbers = range(1, int(metrics[OPEN]) + 1)
    found = [(metrics.get(f"latent_{k}/r_within_sessions/{variable}", 0) ** 2, k) for k in numbers]
    return [*sorted(found, reverse=True), (0, 0), (0, 0)]


def _fine_tuning(results: Results) -> Sample | Missing:
    folds = folds_of(results, PIPELINE)
    return (folds.by_fold(HELD_OUT, "pretrain/likelihood") if folds else None) or Missing(command_for(PIPELINE))


_PREDICTED = "accuracy/predicted/{}".format
# fmt: off
DISRNN_CLAIMS = (
    _claim("Fig. 3", "On synthetic agents the DisRNN nears the ceiling", "Likelihood, agent − DisRNN", AGENT, HELD_OUT,
           combine=np.subtract, bound=0.01, above=False, style=FINE),
    _claim("Fig. 3", "It does as well on held-out agents", "Likelihood, training − held out", "train/likelihood",
           HELD_OUT, combine=np.subtract, bound=0.01, above=False, style=FINE),
    Claim("Fig. 3", "It nears the ceiling on people too", caveat=f"{_NOT_PUBLIC}, and their ceiling is not defined"),
    Claim("Fig. 4", "The fitted SR agent learns as people do", caveat=f"{_NOT_PUBLIC}, nor are its equations"),
    _claim("Fig. 4", "The DisRNN shows learning within blocks", "Rise with each encounter", _PREDICTED("within_blocks"),
           style=".2%"),
    Claim("Fig. 4", "Fine-tuning on people predicts them better", "Likelihood, after − before", _fine_tuning,
          np.subtract, style=FINE, caveat="other people, in the simpler task of fitzgerald2017; n counts folds"),
    Claim("Fig. 5", "People infer, and improve across blocks and sessions", caveat=_NOT_PUBLIC),
    _claim("Fig. 5", "The DisRNN is above chance on inference trials", "Accuracy", _PREDICTED("inference"), bound=0.5,
           style=PERCENT),
    _claim("Fig. 5", "It improves across blocks", "Rise with each block", _PREDICTED("across_blocks"), style=".2%"),
    _claim("Fig. 5", "It improves across sessions", "Rise with each session", _PREDICTED("across_sessions"),
           style=".2%"),
    _claim("Fig. 5", "With new stimuli it infers from the first switch", "Accuracy there, in session 4",
           _PREDICTED("session_4/block_2"), bound=0.5, style=PERCENT),
    _claim("Fig. 6", "Few of its ten latents stay open", "Open latents", OPEN, paper=3, bound=10, above=False,
           style=TENTHS),
    _of_latents("One latent codes the response pair", "The largest r² with it", lambda m: _ranked(m, "pair")[0][0],
                bound=0.5),
    _of_latents("That latent reads only some of the stimuli", "How many",
                lambda m: m.get(f"latent_{_ranked(m, 'pair')[0][1]}/open_stimuli", np.nan),
                paper=8, bound=16, above=False, style=TENTHS),
    _of_latents("One codes the context", "The largest r² with it", lambda m: _ranked(m, "context")[0][0], bound=0.5),
    _of_latents("A second, slower one does too", "The second largest", lambda m: _ranked(m, "context")[1][0],
                bound=0.5),
)
# fmt: on
