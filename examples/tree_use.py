"""Does the tree's GRU use its inherited depth, and the node within an observation class? On the real mice.

Train it with `inherited-learned env=tree -m 'seed=range(5)' analysis=none`, and give this script the output folder.
"""

import sys
from dataclasses import replace
from tempfile import TemporaryDirectory

import pandas as pd

import inherited_learned as il

QUESTIONS = {
    "Depth": ("depth", []),
    "Depth, within an observation class": ("depth", ["observation"]),
    "Node, within an observation class": ("node", ["observation"]),
}
PLACES = {"Everywhere": range(7), "At depths 5 and 6": [5, 6], "At depths 0 to 4": range(5)}
LEAN = {"twins": 2, "readout_noise": 0, "conditional": False, "window": 1, "lesion_controls": 0, "progress": False}


def answers(run) -> list[dict]:
    """On the walks that the run held out, cut where training reset the state."""
    walks = run.task.validation.chunked(run.params["train.chunk_length"])
    observation = run.task.classes[walks.labels["node"]]
    walks = replace(walks, labels={**walks.labels, "observation": observation})
    model, found = run.model(), []
    with TemporaryDirectory() as cache:  # so that the probes are fitted only once
        for question, (label, held) in QUESTIONS.items():
            for place, depths in PLACES.items():
                during = pd.Series(walks.labels["depth"]).isin(depths).to_numpy()
                options = {"labels": [label], "hold_fixed": held, "swap_during": during, "cache": cache}
                use = il.audit(model, walks, **options, **LEAN).findings[label].use
                if not use.not_held:  # at depths 5 and 6, the class determines the depth
                    numbers = {"effect": use.effect.value, "bits": use.score_change.value}
                    found.append({"question": question, "place": place, "verdict": use.verdict, **numbers})
    return found


if __name__ == "__main__":
    runs = il.load_results(sys.argv[1]).query("env == 'tree' and encoding == 'structural' and state == 'done'")
    table = pd.DataFrame([row for folder in runs["folder"] for row in answers(il.load_run(folder))])
    by_question = table.groupby(["question", "place"], sort=False)
    print(by_question[["effect", "bits"]].agg(["mean", "std"]).round(4).to_string())
    print(by_question["verdict"].agg(" ".join).to_string())
