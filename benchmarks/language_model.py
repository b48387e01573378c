"""The audit of all the layers of distilgpt2: its time and memory, and each rung beside scikit-learn's probe.

The text is this project's manual, cut into episodes of 50 tokens, and a rule gives the labels of all but each
episode's first token. The model is downloaded on first use. Arguments are numbers of tokens (2000 and 20000).
"""

import argparse
import resource
import sys
import time
import warnings
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from sklearn.linear_model import LogisticRegressionCV, RidgeCV
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.model_selection import GroupKFold
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from transformers import AutoModelForCausalLM, AutoTokenizer

import inherited_learned as il
from inherited_learned.auditing.options import Options
from inherited_learned.auditing.splits.split import Split
from inherited_learned.training.loop import one_thread

NAME, LENGTH = "distilbert/distilgpt2", 50
LAYERS = ["transformer.drop", *(f"transformer.h.{depth}" for depth in range(6))]
CLASS, NUMBER = "previous token began a word", "letters in the token"
MOST_GB, MOST_SHORTFALL = 2.0, 0.05


def manual(tokens: int) -> il.Episodes:
    tokenizer, pages = AutoTokenizer.from_pretrained(NAME), sorted(Path(__file__).parents[1].glob("docs/*.md"))
    text = " ".join(word for page in pages for word in page.read_text(encoding="utf-8").split())
    ids = np.reshape(tokenizer(text, verbose=False)["input_ids"][:tokens], (-1, LENGTH))
    pieces = [[tokenizer.decode(each) for each in row] for row in ids]
    previous = [[np.nan, *(piece.startswith(" ") for piece in row[:-1])] for row in pieces]
    letters = [[np.nan, *(sum(map(str.isalpha, piece)) for piece in row[1:])] for row in pieces]
    return il.Episodes.from_tokens(ids, labels={CLASS: previous, NUMBER: letters})


def audited(tokens: int, twins: int) -> tuple[pd.DataFrame, float, float]:
    """The table of results, the seconds of processor time, and the peak memory of the whole process in GB."""
    model, episodes = AutoModelForCausalLM.from_pretrained(NAME), manual(tokens)
    started = time.process_time()
    grid = il.audit_many(model, episodes, layers=LAYERS, twins=twins, threads=1, kinds={NUMBER: "number"})
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return grid.to_frame(), time.process_time() - started, peak / 1e9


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
    episodes, ours = manual(tokens), results.set_index(["layer", "label"])
    rows = [
        (label, rung, layer, ours.loc[(layer, label), rung], peer_score(features, episodes, label))
        for layer, rung, features in rungs(episodes)
        for label in (CLASS, NUMBER)
    ]
    table = pd.DataFrame(rows, columns=["label", "rung", "layer", "audit", "scikit-learn"])
    return table.assign(difference=table["audit"] - table["scikit-learn"]).sort_values("label", kind="stable")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tokens", type=int, nargs="*", default=[2000, 20_000])
    parser.add_argument("--twins", type=int, default=3)
    parser.add_argument("--alone", action="store_true", help="skip the comparison with scikit-learn")
    given, missed = parser.parse_args(), False
    for tokens in given.tokens:
        with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as fresh:  # so that the peak is the audit's own
            results, seconds, gb = fresh.submit(audited, tokens, given.twins).result()
        print(results[["layer", "label", "verdict", "untrained", "trained"]].round(3).to_string(index=False))
        size = f"{tokens:,} tokens, {len(LAYERS)} layers, {given.twins} twins"
        print(f"{size}: {seconds:.0f} s in {gb:.2f} GB", flush=True)
        missed |= gb > MOST_GB
        if given.alone:
            continue
        table = compared(tokens, results)
        print(table.round(3).to_string(index=False))
        print(f"The audit less scikit-learn: {table.difference.min():+.3f} to {table.difference.max():+.3f}")
        missed |= table.difference.min() < -MOST_SHORTFALL
    if missed:
        raise SystemExit("The audit missed a target.")


if __name__ == "__main__":
    warnings.filterwarnings("ignore", category=FutureWarning, module="sklearn")
    with one_thread():
        main()
