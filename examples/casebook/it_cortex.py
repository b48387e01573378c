"""Does training make a CNN like inferotemporal (IT) cortex? ResNet-50 on the 92 images of Kriegeskorte et al. (2008).

Expected, before the run: a gain, perhaps `inconclusive` with four people, and less than half as large once each unit is
centred. Whether an object is animate should fit IT better than the network does.
Needs the extra `transformers`. Downloads the model (100 MB) and the recordings.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import torch
from scipy.io import loadmat
from transformers import AutoModel

import inherited_learned as il

SOURCE = (
    "https://raw.githubusercontent.com/rsagroup/rsatoolbox/f1f83cadb7243492a1aae7460466e0f0140b20ac/demos/92imageData"
)
FILES = {
    "Kriegeskorte_Neuron2008_supplementalData.mat": "06f21214399a5d43dc264eed19a7f4b8daf11c8622a59eec3e106064ce5e3504",
    "92_brainRDMs.mat": "1743f90a15e895798a94318649e80e1123a7e5943a1703fa1dd7c31ea5780b7c",
}
MEAN, SD = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])  # of ImageNet's colours


def download():
    """The images, which of them are animate, and each species' matrices of distances between them, one a subject."""
    study, scans = (il.fetch(f"{SOURCE}/{name}", sha256, f"kriegeskorte2008/{name}") for name, sha256 in FILES.items())
    study = loadmat(study, simplify_cells=True)
    people = [np.mean([session["RDM"] for session in person], axis=0) for person in loadmat(scans)["RDMs"][0]]
    monkey = [each["RDM"] for each in study["RDMs_mIT_hIT_fig1"] if each["name"].startswith("mIT")]
    images = np.array([each["image"] for each in study["stimuli_92objs"]])
    return images, study["categoryVectors"][:, 0], {"people": people, "monkeys": monkey}


def forward(model, images):
    return model(((images / 255 - MEAN) / SD).permute(0, 3, 1, 2)).pooler_output.flatten(1)


def main(out=Path("outputs/casebook/it_cortex"), data=download, name="microsoft/resnet-50", twins=8):
    images, is_animate, rdms = data()
    statistics = {}
    for species, each in rdms.items():
        statistics[species] = il.statistics.rsa(each)
        statistics[f"{species}, units centred"] = il.statistics.rsa(each, centre=True)
    report = il.audit(
        AutoModel.from_pretrained(name),
        il.Episodes.from_samples(images),
        layer="encoder.stages.3:sample4096",
        forward=forward,
        twins=twins,
        statistics=statistics,
        references={"animate or not": is_animate[:, None]},
        title="Does training make a CNN like IT cortex?",
    )
    print(report)
    report.save(out / "report.json")
    report.save(out / "report.html")
    axes = plt.subplots(1, 2, figsize=(10, 3), layout="constrained")[1]
    report.plot("people", ax=axes[0])
    report.plot("people, units centred", ax=axes[1], save=out / "figure.png")


if __name__ == "__main__":
    main()
