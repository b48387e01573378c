"""Does a language model learn parts of speech? DistilBERT on English web text, with Hewitt and Liang's (2019) control.

Expected, before the run: `both` in the middle layers, and a much smaller gain over twins that keep the embeddings.
Needs the extra `transformers`. Downloads the model (270 MB) and the treebank of Silveira et al. (2014).
"""

from pathlib import Path

from transformers import AutoModelForMaskedLM, AutoTokenizer

import inherited_learned as il

MODEL = "distilbert/distilbert-base-uncased"
LAYERS = "distilbert.embeddings", "distilbert.transformer.layer.2", "distilbert.transformer.layer.5"
SOURCE = (
    "https://raw.githubusercontent.com/UniversalDependencies/UD_English-EWT/15d613d8447b3478787d4c278730a1e48a945efb"
)
SHA256 = "531a54ff90d6ab12201c5a50c3e78e6ddac4de69abc4bce5d275d3cd29efe2b6"


def read_conllu(path):
    """Each sentence's document, words and universal tags. A row whose number is such as 3-4 or 8.1 is no word."""
    document = -1
    for block in path.read_text(encoding="utf-8").strip().split("\n\n"):
        lines = block.split("\n")
        document += any(line.startswith("# newdoc") for line in lines)
        rows = [row for line in lines if (row := line.split("\t"))[0].isdigit()]
        yield document, [row[1].lower() for row in rows], [row[3] for row in rows]


def main(out=Path("outputs/casebook/parts_of_speech"), treebank=None, name=MODEL):
    treebank = treebank or il.fetch(f"{SOURCE}/en_ewt-ud-dev.conllu", SHA256, "ud_english_ewt/en_ewt-ud-dev.conllu")
    every_third_document = [each for each in read_conllu(treebank) if each[0] % 3 == 0]
    documents, sentences, tags = zip(*every_third_document, strict=True)
    labels = {"part of speech": tags, "control task": il.control_task(sentences, tags)}
    episodes = il.Episodes.from_words(sentences, AutoTokenizer.from_pretrained(name), labels, groups=documents)
    grid = il.audit_many(
        AutoModelForMaskedLM.from_pretrained(name),
        episodes,
        layers=LAYERS,
        twins=3,
        baselines={"trained embeddings": il.baselines.Kept("distilbert.embeddings")},
        readout_noise=0,
        swaps=True,
        cache=out / "cache",
        title="Does a language model learn parts of speech?",
    )
    print(grid)
    grid.save(out / "report.json")
    grid.save(out / "report.html")
    grid.plot("part of speech", save=out / "figure.png")


if __name__ == "__main__":
    main()
