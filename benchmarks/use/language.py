"""Does distilgpt2 use part of speech? And a random bit for each type of token, which can mean nothing to it?

Give a treebank in CoNLL-U, such as en_ewt-ud-dev.conllu of Universal Dependencies.
The model is downloaded on first use.
"""

import argparse
from pathlib import Path

import numpy as np
from transformers import AutoModelForCausalLM, AutoTokenizer

import inherited_learned as il

TAG, BITS, SENTENCES = "part of speech", 4, 400


def episodes_of(treebank: Path, name: str) -> il.Episodes:
    """A sentence an episode. Each token has its word's tag."""
    tokenizer = AutoTokenizer.from_pretrained(name, add_prefix_space=True)
    bits = np.random.default_rng(0).integers(2, size=(BITS, len(tokenizer)))
    ids, tags = [], []
    for sentence in treebank.read_text(encoding="utf-8").strip().split("\n\n")[:SENTENCES]:
        words = [line.split("\t") for line in sentence.splitlines() if line.split("\t")[0].isdecimal()]
        tokens = tokenizer([word[1] for word in words], is_split_into_words=True, add_special_tokens=False)
        ids.append(tokens["input_ids"])
        tags.append([words[place][3] for place in tokens.word_ids()])
    random = {f"random bit {number}": [each[row] for row in ids] for number, each in enumerate(bits)}
    return il.Episodes.from_tokens(ids, labels={TAG: tags, **random})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("treebank", type=Path)
    parser.add_argument("--model", default="distilbert/distilgpt2")
    parser.add_argument("--layers", nargs="+", default=["transformer.h.1", "transformer.h.4"])
    given = parser.parse_args()
    model, episodes = AutoModelForCausalLM.from_pretrained(given.model), episodes_of(given.treebank, given.model)
    lean = {"twins": 2, "readout_noise": 0, "window": 1}
    grid = il.audit_many(model, episodes, layers=given.layers, hold_fixed=[], **lean)
    print(episodes)
    missed = False
    for layer, report in grid.last.items():
        for label, finding in report.findings.items():
            print(f"{layer}, probe {finding.rungs['trained'].score.value:.2f}. {report.uses[label]}")
            missed |= (finding.use.verdict == "yes") != (label == TAG)
    if missed:
        raise SystemExit("An answer is wrong.")


if __name__ == "__main__":
    main()
