"""An analysis step: audit the agent's GRU at each checkpoint, split by the encoder, with swaps in closed loop."""

import numpy as np
from memory_network import Agent
from memory_task import make_env

import inherited_learned as il


def audit_of(run, games: int, twins: int = 3):
    """On the run's held-out demonstrations, and on games that none of the demonstrations began from."""
    checkpoints = {epoch: run.model(epoch=epoch).agent for epoch in run.kept_epochs}
    return il.audit_many(
        checkpoints[0],
        run.task.validation,
        layers=["rnn"],
        checkpoints=checkpoints,
        start=0,
        untrained=lambda: Agent(run.params["architecture.hidden_size"]),
        twins=twins,
        lesion_controls=2,
        encoder="encoder",
        evaluate=il.gym_returns(make_env(), games, stateful=True, seed=10**9),
        title="A MiniGrid agent (simulated)",
        progress=False,
    )


def memory(run, games: int) -> dict:
    """Each label's numbers at the last checkpoint, its curves over training, and what its swap does to the return."""
    grid = audit_of(run, games)
    last, found = grid.last["rnn"], {"epochs": np.array(grid.checkpoints)}
    for label, rows in grid.to_frame().groupby("label"):
        final = rows.iloc[-1]
        for name in ("input", "encoder_untrained", "encoder_trained", "inherited", "trained"):
            found[f"{label}_{name}"] = final[name]
        for name in ("learned", "learned_encoder", "learned_recurrence"):
            found |= {f"{label}_{name}": final[name], f"{label}_{name}_curve": rows[name].to_numpy()}
        for name in ("verdict", "verdict_noisy", "verdict_encoder", "verdict_recurrence"):
            found[f"{label}_{name}_{final[name]}"] = 1
        use = last.findings[label].use
        found |= {f"{label}_needed_{use.verdict}": 1, f"{label}_return_swapped": use.score_change.value}
    return found | {"return": last.lesions[0].intact}
