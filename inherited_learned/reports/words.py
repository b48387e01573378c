"""What a figure calls a metric or a key."""

import re

_METRICS = {
    "train/loss": "training loss",
    "train/loss_bits": "training loss (bits a step)",
    "train/return": "return in training",
    "train/updates_to_criterion": "updates to the criterion",
    "val/score": "held-out score of the task",
    "val/return": "held-out return",
    "val/r2": "held-out R²",
    "val/accuracy": "held-out accuracy",
    "val/loss": "held-out loss",
    "val/likelihood": "held-out likelihood",
    "val/ll_bits": "held-out log-likelihood (bits a step)",
    "val/junction_accuracy": "accuracy at the junction",
    "val/position_error_m": "error of position (m)",
    "disrnn/open_latents": "open latents",
    "reference/memoryless/ll_bits": "log-likelihood with no memory (bits a step)",
    "reference/agent/likelihood": "the agent's likelihood",
    "reference/cognitive/likelihood": "the cognitive model's likelihood",
    "reference/best_baseline/likelihood": "the best baseline's likelihood",
}
_PATTERNS = {
    r"audit/([^/]+)/(trained|untrained)": r"\1: \2 score",
    r"audit/([^/]+)/(inherited|learned)": r"\1: \2 part",
    r"audit/([^/]+)/use": r"\1: effect of a swap",
    r"statistic/([^/]+)/(trained|untrained|difference)": r"\1: \2",
    r"probe/node/(trained|untrained)": r"accuracy for the node, \1",
    r"pc1_rho/(trained|untrained)": r"first component's ρ with distance, \1",
    r"gridness/mean/(trained|untrained)/share": r"share of grid-like units, \1",
}


def metric_in_words(metric: str) -> str:
    """One that has no words of its own is spelled out part by part."""
    for pattern, words in _PATTERNS.items():
        if match := re.fullmatch(pattern, metric):
            return match.expand(words)
    return _METRICS.get(metric) or metric.replace("/", ", ").replace("_", " ")
