"""Time and memory of one short run in the simulated tree, and of the same run with ten times the data."""

import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor

RUN = ["env=tree", "env.data=simulated", "train.epochs=5", "analysis=quick", "device=cpu"]
EPISODES = 400


class Timer:
    """A run's monitor, which notes when the last epoch ended."""

    trained = 0.0

    def report(self, progress: float, detail: str) -> None:
        if detail.startswith("epoch"):
            self.trained = time.perf_counter()

    def wants_checkpoint(self) -> bool:
        return False

    def at_safe_point(self) -> None:
        pass


def measure(episodes: int) -> tuple[float, ...]:
    """Decisions, seconds to train, seconds to analyse, and the process's peak GB."""
    from inherited_learned.runs.config.compose import compose
    from inherited_learned.runs.launch.execute import execute
    from inherited_learned.runs.launch.plan import plan
    from inherited_learned.runs.launch.resources import Threads
    from inherited_learned.runs.load import StoredRun

    with tempfile.TemporaryDirectory() as scratch:
        for count in (10, episodes):  # the first only warms up
            (entry,) = plan(compose([*RUN, f"env.episodes={count}", f"output_dir={scratch}", *sys.argv[1:]]))
            entry.prepare(force=False)
            timer, started = Timer(), time.perf_counter()
            execute(entry.run, timer, Threads(1))
        times = timer.trained - started, time.perf_counter() - timer.trained
        steps = StoredRun(entry.run.folder).task.train.steps
    return steps, *times, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def main() -> None:
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        small, large = pool.map(measure, (EPISODES, 10 * EPISODES))
    names = "decisions", "training, s", "analysis, s", "memory, GB"
    print(
        "; ".join(f"{name}: {a:,.2f} → {b:,.2f} ({b / a:.1f}×)" for name, a, b in zip(names, small, large, strict=True))
    )


if __name__ == "__main__":
    main()
