"""An analysis step: audit the agent's GRU at each checkpoint, split by the encoder, with lesions in closed loop."""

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
        encoder="encoder",
        evaluate=il.gym_returns(make_env(), games, stateful=True, seed=10**9),
        title="A MiniGrid agent (simulated)",
        progress=False,
    )


def memory(run, games: int) -> dict:
    """Each label's numbers at the last checkpoint, its curves over training, and what erasing it does to the return."""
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
        found[f"{label}_needed"] = last.uses[label].startswith("Yes")
    for lesion in last.lesions:
        if lesion.label:
            found[f"{lesion.label}_return_erased"] = lesion.intact + lesion.change.value
            found[f"{lesion.label}_return_controls"] = lesion.intact + np.mean(lesion.controls)
    return found | {"return": last.lesions[0].intact}
