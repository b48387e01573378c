"""An epoch of a real run on a CUDA GPU, beside the same on one core. Arguments are overrides for the tree."""

import sys
import tempfile

import numpy as np
import torch

from benchmarks.scale import Timer
from inherited_learned.runs.config.compose import compose
from inherited_learned.runs.launch.execute import execute
from inherited_learned.runs.launch.plan import plan
from inherited_learned.runs.launch.resources import Threads

TREE = [("gru", 32), ("gru", 64), ("gru", 128), ("gru", 256), ("lstm", 64), ("mingru", 64), ("gtrxl", 64)]
EPOCHS = 4  # the first compiles, and is not counted


def epoch(words: list[str], device: str) -> tuple[float, float]:
    """Its seconds, and the first one's loss."""
    with tempfile.TemporaryDirectory() as scratch:
        fixed = ["analysis=none", f"train.epochs={EPOCHS}", f"device={device}", f"output_dir={scratch}"]
        (entry,) = plan(compose([*words, *fixed]))
        entry.prepare(force=False)
        execute(entry.run, Timer(), Threads(1))
        curves = entry.run.folder.curves()
    return float(np.median(np.diff([each["time"] for each in curves]))), curves[0]["train/loss_bits"]


def main(overrides: list[str]) -> None:
    if not torch.cuda.is_available():
        print("There is no CUDA GPU to time.")
        return
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}")
    trees = [["env=tree", f"architecture={name}", f"architecture.hidden_size={d}", *overrides] for name, d in TREE]
    for words in [["env=arena"], *trees]:
        (gpu, gpu_loss), (cpu, cpu_loss) = epoch(words, "cuda"), epoch(words, "cpu")
        print(f"{' '.join(words)}: one core {cpu:.3f} s, the GPU {gpu:.3f} s: {cpu / gpu:.1f}×", flush=True)
        if abs(gpu_loss - cpu_loss) > 0.01:  # only the dropout masks and the rounding differ
            raise SystemExit(f"The first epoch's losses differ: {gpu_loss} and {cpu_loss}.")


if __name__ == "__main__":
    main(sys.argv[1:])
