"""Plan runs and see them through, on this machine or on Slurm."""
