"""Which layers of distilgpt2 know whether the previous token began a word, and did training put that there?

Needs the extra `transformers`, and downloads the model (350 MB). Arguments: a text file, tokens and blocks to use.
"""

import sys
from pathlib import Path
from pydoc_data.topics import topics

from transformers import AutoModelForCausalLM, AutoTokenizer

import inherited_learned as il


def main(path=None, tokens=4000, blocks=6, name="distilbert/distilgpt2"):
    model, tokenizer = AutoModelForCausalLM.from_pretrained(name), AutoTokenizer.from_pretrained(name)
    text = Path(path).read_text(encoding="utf-8") if path else topics["types"]  # from Python's own help
    text = " ".join(text.split())
    ids = tokenizer(text, truncation=True, max_length=int(tokens))["input_ids"]
    rows = [ids[start : start + 40] for start in range(0, len(ids), 40)]  # an episode is 40 tokens
    begins = [[tokenizer.decode(token).startswith(" ") for token in row] for row in rows]
    labels = {"previous token began a word": [[None, *row[:-1]] for row in begins]}  # None is not scored
    layers = ["transformer.drop", *(f"transformer.h.{depth}" for depth in range(int(blocks)))]  # embeddings first
    grid = il.audit_many(model, il.Episodes.from_tokens(rows, labels=labels), layers=layers, twins=3)
    print(grid, "\nWrote", grid.save("audit.html"))
    return grid


if __name__ == "__main__":
    main(*sys.argv[1:])
