"""Fill an output folder with made-up runs, to measure and test the tables at scale. They hold no real result."""

from dataclasses import replace
from pathlib import Path

from inherited_learned.data.files import pack_arrays, write_bytes
from inherited_learned.runs.config.compose import compose
from inherited_learned.runs.launch.plan import plan
from inherited_learned.runs.storage.folder import Results, State
from inherited_learned.runs.storage.provenance import provenance
from inherited_learned.training.checkpoints import save_checkpoint


def make_stored_runs(output_dir: Path, count: int, metrics: int = 20) -> None:
    """Seeds 0 to `count - 1` on simulated mice. Each one's `val/ll_bits` is minus its seed."""
    overrides = ["env=tree", "env.data=simulated", "env.episodes=2", f"seed=range({count})", f"output_dir={output_dir}"]
    for entry in plan(compose(overrides, multirun=True)):
        folder, value = entry.run.folder, -float(entry.manifest.params["seed"])
        folder.create(entry.manifest, entry.task)
        folder.write("curves.json", [{"val/ll_bits": value, "time": 0.0}])
        folder.write("training.json", {"metrics": {"val/ll_bits": value}, "provenance": provenance()})
        for name in ("untrained", "trained"):
            save_checkpoint(folder.checkpoint(name), {})
        write_bytes(folder.analysis_folder(entry.run.analyses[0]) / "arrays.npz", pack_arrays({}))
        values = {"val/ll_bits": value} | {f"made_up/{index}": value for index in range(metrics)}
        folder.save_results(Results(replace(entry.run.analyses[0], level="none"), values, provenance()))
        folder.set_state(State("done", 1.0))
