"""Does training on objects create units that are selective for number? After Nasr et al. (2019) and Kim et al. (2021).

Expected, before the run: no gain, and a share of selective units that depends on how many images are shown.
The dot patterns are simulated. Needs the extra `transformers`, and downloads ResNet-18 (50 MB).
"""

from itertools import product
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import torch
from matplotlib.path import Path as Outline
from PIL import Image, ImageDraw
from scipy import linalg, stats
from scipy.spatial.distance import pdist
from transformers import AutoModel

import inherited_learned as il

MODEL = "microsoft/resnet-18"
NUMBERS, SETS, SIDE = (1, *range(2, 31, 2)), ("discs", "equal area", "shapes"), 227
MEAN, SD = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])  # of ImageNet's colours


def polygon(corners, radius, turn=0.0, squash=1.0):
    angles = 2 * np.pi * np.arange(corners) / corners
    points = radius * (np.cos(angles) + 1j * squash * np.sin(angles)) * np.exp(1j * turn)
    return np.column_stack([points.real, points.imag])


def centres(radii, kind, rng):
    """Of items that do not overlap. Shapes lie within a pentagon, and further apart."""
    pentagon, placed = Outline(SIDE / 2 + polygon(5, 110, rng.uniform(0, 2 * np.pi))), np.empty((0, 2))
    while len(placed) < len(radii):
        radius = radii[len(placed)]
        centre = rng.uniform(radius, SIDE - radius, 2)
        needed = (radius + radii[: len(placed)]) * (np.sqrt(2) if kind == "shapes" else 1)
        is_free = (np.linalg.norm(placed - centre, axis=1) > needed).all()
        if is_free and (kind != "shapes" or pentagon.contains_point(centre)):
            placed = np.vstack([placed, centre])
    return placed


def picture(number, kind, rng):
    """White items on black. The second set also holds their density fixed."""
    radii = rng.normal(7, 0.7, number)
    if kind == "equal area":
        radii *= np.sqrt(1200 / (np.pi * radii**2).sum())
    places = centres(radii, kind, rng)
    while kind == "equal area" and number > 1 and not 90 < pdist(places).mean() < 100:
        places = centres(radii, kind, rng)
    image = Image.new("L", (SIDE, SIDE))
    for place, radius in zip(places, radii, strict=True):
        corners, squash = 32, 1
        if kind == "shapes":
            corners, squash = [(32, 1), (4, 1), (32, 0.5), (3, 1)][rng.integers(4)]
        outline = place + polygon(corners, radius, rng.uniform(0, 2 * np.pi), squash)
        ImageDraw.Draw(image).polygon(outline.ravel().tolist(), fill=255)
    return np.asarray(image)


def selective_share(states, episodes):
    """By a two-way ANOVA: p < 0.01 for number, and p > 0.01 for the set and the interaction. A constant unit fails."""
    states = states - states.mean(axis=0, dtype=float)

    def fit(*factors):
        design = np.hstack([each[:, None] == np.unique(each) for each in factors]).astype(float)
        basis = linalg.orth(design)
        return np.square(basis.T @ states).sum(axis=0), basis.shape[1]

    number, kind = episodes.labels["number"], episodes.labels["set"]
    both, cells = fit(number, kind), fit(number + 100 * kind)
    freedom = len(states) - cells[1]
    noise = (np.square(states).sum(axis=0) - cells[0]) / freedom

    def p(larger, smaller):
        terms = larger[1] - smaller[1]
        return stats.f.sf((larger[0] - smaller[0]) / terms / np.where(noise > 0, noise, np.nan), terms, freedom)

    return np.mean((p(both, fit(kind)) < 0.01) & (p(both, fit(number)) > 0.01) & (p(cells, both) > 0.01))


def forward(model, images):
    return model(((images[..., None] / 255 - MEAN) / SD).permute(0, 3, 1, 2)).pooler_output.flatten(1)


def main(out=Path("outputs/casebook/number_units"), repeats=(7, 20), numbers=NUMBERS, name=MODEL, twins=4):
    rng = np.random.default_rng(0)
    repeat, number, kind = np.array(list(product(range(max(repeats)), numbers, range(len(SETS))))).T
    images = np.array([picture(count, SETS[each], rng) for count, each in zip(number, kind, strict=True)])
    statistics = {
        f"selective units, of {count} images each": il.Statistic(
            selective_share, 0.02, mask=repeat < count, shuffle=None, splits=8
        )
        for count in repeats
    }
    report = il.audit(
        AutoModel.from_pretrained(name),
        il.Episodes.from_samples(images, labels={"number": number, "set": kind, "log number": np.log(number)}),
        layer="encoder.stages.3:sample4096",
        forward=forward,
        twins=twins,
        labels=["log number"],
        statistics=statistics,
        lesion_controls=0,
        conditional=False,
        title="Does training on objects create number units? (simulated images)",
    )
    print(report)
    report.save(out / "report.json")
    report.save(out / "report.html")
    axes = plt.subplots(1, 2, figsize=(10, 3), layout="constrained")[1]
    for statistic, ax in zip(statistics, axes, strict=True):
        report.plot(statistic, ax=ax, save=out / "figure.png")


if __name__ == "__main__":
    main()
