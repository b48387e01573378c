"""audit(): twins, state capture, the ladder and its verdicts."""
