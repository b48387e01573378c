"""The time and memory of an audit of all the layers of distilgpt2, beside the same at an earlier commit.

The text is Python's own help, cut into episodes of 50 tokens, and a rule gives the labels of all but each episode's
first token. The model is downloaded on first use. Each version first compiles its kernels in a small audit.
"""

import argparse
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
import pandas as pd
from transformers import AutoModelForCausalLM, AutoTokenizer

import inherited_learned as il
from benchmarks.earlier import CHECKOUT, RELEASED, code_at

NAME, LENGTH = "distilbert/distilgpt2", 50
LAYERS = ["transformer.drop", *(f"transformer.h.{depth}" for depth in range(6))]
CLASS, NUMBER = "previous token began a word", "letters in the token"
MOST_GB = 2.0


def help_text(tokens: int) -> il.Episodes:
    tokenizer, text = AutoTokenizer.from_pretrained(NAME), " ".join(" ".join(topics.values()).split())
    ids = np.reshape(tokenizer(text, verbose=False)["input_ids"][:tokens], (-1, LENGTH))
    pieces = [[tokenizer.decode(each) for each in row] for row in ids]
    previous = [[np.nan, *(piece.startswith(" ") for piece in row[:-1])] for row in pieces]
    letters = [[np.nan, *(sum(map(str.isalpha, piece)) for piece in row[1:])] for row in pieces]
    return il.Episodes.from_tokens(ids, labels={CLASS: previous, NUMBER: letters})


def audited(tokens: int, twins: int) -> tuple[pd.DataFrame, float, float]:
    """The table of results, the seconds of processor time, and the peak memory of the whole process in GB."""
    model, episodes = AutoModelForCausalLM.from_pretrained(NAME), help_text(tokens)
    started = time.process_time()
    grid = il.audit_many(model, episodes, layers=LAYERS, twins=twins, threads=1, kinds={NUMBER: "number"})
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return grid.to_frame(), time.process_time() - started, peak / 1e9


def audited_by(code: Path, tokens: int, twins: int) -> tuple[pd.DataFrame, float, float]:
    """In a new process, so that the peak is the audit's own. It takes its path from this one."""
    sys.path.insert(0, str(code))
    try:
        with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as first:
            assert first.submit(package_folder).result() == code
            first.submit(compile_kernels).result()
        with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as fresh:
            return fresh.submit(audited, tokens, twins).result()
    finally:
        sys.path.pop(0)


def compile_kernels() -> None:
    states = np.random.default_rng(0).normal(size=(3, 40, 20, 8))
    episodes = il.Episodes.from_arrays(states[0], labels={CLASS: states[0, ..., 0] > 0, NUMBER: states[0, ..., 1]})
    il.audit_states(states[0], list(states[1:]), episodes, progress=False)


def package_folder() -> Path:
    return Path(il.__file__).parents[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tokens", type=int, nargs="?", default=20_000)
    parser.add_argument("--twins", type=int, default=3)
    parser.add_argument("--against", default=RELEASED, help="a commit")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        code = code_at(given.against, Path(scratch, "code"))
        (code / "benchmarks").rename(code / "earlier_benchmarks")  # or they would stand in for this one
        before, baseline, _ = audited_by(code, given.tokens, given.twins)
    now, seconds, gb = audited_by(CHECKOUT, given.tokens, given.twins)
    print(
        f"With {given.tokens:,} tokens, {len(LAYERS)} layers and {given.twins} twins, the audit takes {seconds:.0f} s "
        f"and {gb:.2f} GB, against {baseline:.0f} s at {given.against}, so it is {baseline / seconds:.2f}× as fast. "
        f"The trained scores differ by at most {(now.trained - before.trained).abs().max():.4f}."
    )
    if gb > MOST_GB:
        raise SystemExit("The audit needs too much memory.")


if __name__ == "__main__":
    main()
