"""`data`: fetch the real mice and people, and check them."""

from collections.abc import Sequence

import numpy as np

from inherited_learned.cli.common import read_options
from inherited_learned.data import labyrinth
from inherited_learned.data.download import data_folder
from inherited_learned.data.people import PRESETS, load_people
from inherited_learned.envs.tree import binary_tree, walks_of


def main(words: Sequence[str]) -> int:
    """Returns the exit status."""
    read_options(words)
    for cohort in labyrinth.COHORTS:
        bouts = labyrinth.load_cohort(cohort)
        walks = walks_of(bouts, binary_tree())
        verdict = "as published" if labyrinth.is_published(bouts, cohort) else "NOT the published bouts"
        mice, decisions = len({bout.mouse for bout in bouts}), sum(len(walk.actions) for walk in walks)
        print(f"{cohort}: {mice} mice, {len(walks)} bouts, {decisions} decisions ({verdict})")
    print(f"The data is in {data_folder() / 'labyrinth'}. Credit Rosenberg, Zhang, Perona and Meister (2021).")
    for name, preset in PRESETS.items():
        episodes = load_people(name).episodes
        people = len(set(np.asarray(episodes.groups).tolist()))
        print(f"{name}: {people} people, {episodes.steps} trials, in {data_folder() / name}. Credit {preset.credit}.")
    return 0
