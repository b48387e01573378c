"""Each rung of the language model's audit beside scikit-learn's probe on the same folds. The argument is the tokens."""

import sys
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import torch
from sklearn.linear_model import LogisticRegressionCV, RidgeCV
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.model_selection import GroupKFold
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from transformers import AutoModelForCausalLM

import inherited_learned as il
from benchmarks.language_model import CLASS, LAYERS, LENGTH, NAME, NUMBER, audited, help_text
from inherited_learned.auditing.options import Options
from inherited_learned.auditing.splits.split import Split
from inherited_learned.training.loop import one_thread

MOST_SHORTFALL = 0.05


@torch.no_grad()
def states_of(model: Any, ids: np.ndarray) -> list[np.ndarray]:
    """Each layer's, as the library itself gives them."""
    model.transformer.ln_f = torch.nn.Identity()  # or the last would be normalised
    calls = [model.eval().transformer(rows, output_hidden_states=True) for rows in torch.tensor(ids).split(20)]
    return [torch.cat(each).flatten(0, 1).numpy() for each in zip(*(call.hidden_states for call in calls), strict=True)]


def rungs(episodes: il.Episodes) -> Iterator[tuple[str, str, Any]]:
    """Each rung's layer, name and features. The untrained network is none of the audit's twins."""
    ids, clock = episodes.observations, episodes.clock
    recent = np.column_stack([np.where(clock >= lag, np.roll(ids, lag), -1) for lag in range(Options().window)])
    for rung, codes in (("clock", clock[:, None]), ("input", ids[:, None]), ("recent", recent)):
        yield LAYERS[0], rung, OneHotEncoder().fit_transform(codes)
    trained = AutoModelForCausalLM.from_pretrained(NAME)
    torch.manual_seed(0)
    for rung, model in (("untrained", AutoModelForCausalLM.from_config(trained.config)), ("trained", trained)):
        for layer, states in zip(LAYERS, states_of(model, ids.reshape(-1, LENGTH)), strict=True):
            yield layer, rung, states


def peer_score(features: Any, episodes: il.Episodes, label: str) -> float:
    """The share of chance's held-out loss that scikit-learn's probe removes, on the audit's own folds."""
    values, ours, chance = episodes.labels[label], 0.0, 0.0
    for train, test in Split.of(episodes, Options()).folds(np.isfinite(values)):
        seen, unseen = features[train], features[test]
        if isinstance(features, np.ndarray):
            scaler = StandardScaler().fit(seen)
            seen, unseen = scaler.transform(seen), scaler.transform(unseen)
        inner = list(GroupKFold(3).split(train, groups=episodes.episode_index[train]))
        if label == CLASS:
            probe = LogisticRegressionCV(Cs=np.logspace(-4, 1, 6), cv=inner, scoring="neg_log_loss", max_iter=1000)
            loss, predicted = log_loss, probe.fit(seen, values[train]).predict_proba(unseen)[:, 1]
        else:
            probe = RidgeCV(np.logspace(-1, 5, 7), cv=None if isinstance(features, np.ndarray) else inner)
            loss, predicted = mean_squared_error, probe.fit(seen, values[train]).predict(unseen)
        ours += len(test) * loss(values[test], predicted)
        chance += len(test) * loss(values[test], np.full(len(test), values[train].mean()))
    return max(1 - ours / chance, 0.0)


def compared(tokens: int, results: pd.DataFrame) -> pd.DataFrame:
    episodes, ours = help_text(tokens), results.set_index(["layer", "label"])
    rows = [
        (label, rung, layer, ours.loc[(layer, label), rung], peer_score(features, episodes, label))
        for layer, rung, features in rungs(episodes)
        for label in (CLASS, NUMBER)
    ]
    table = pd.DataFrame(rows, columns=["label", "rung", "layer", "audit", "scikit-learn"])
    return table.assign(difference=table["audit"] - table["scikit-learn"]).sort_values("label", kind="stable")


def main(tokens: int) -> None:
    table = compared(tokens, audited(tokens, twins=3)[0])
    print(table.round(3).to_string(index=False))
    print(f"The audit less scikit-learn: {table.difference.min():+.3f} to {table.difference.max():+.3f}")
    if table.difference.min() < -MOST_SHORTFALL:
        raise SystemExit("A rung is too far behind.")


if __name__ == "__main__":
    warnings.filterwarnings("ignore", category=FutureWarning, module="sklearn")
    with one_thread():
        main(int(sys.argv[1]) if sys.argv[1:] else 2000)
