"""The training loop, its targets and its checkpoints."""
