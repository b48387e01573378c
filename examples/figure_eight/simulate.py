"""Write simulated_walks.csv: made-up rats that alternate between the loops of a figure-eight maze."""

import csv
import random
from pathlib import Path

RATS, EPISODES, LAPS = 4, 100, 3
ALTERNATES, STEPS_BACK = 0.9, 0.04

rng = random.Random(0)
with Path(__file__).with_name("simulated_walks.csv").open("w", newline="") as file:
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(["group", "episode", "node"])
    for episode in range(EPISODES):
        route, side = ["base"], rng.choice(["left", "right"])
        for _ in range(LAPS):
            loop = [f"{side} {place}" for place in ("arm", "reward", "return", "corner")]
            for node in ("stem 1", "stem 2", "choice", *loop, "base"):
                route += [node, route[-1], node] if rng.random() < STEPS_BACK else [node]
            if rng.random() < ALTERNATES:
                side = "right" if side == "left" else "left"
        writer.writerows([f"sim{episode % RATS + 1}", episode, node] for node in route)
