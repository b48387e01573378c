"""From a command line to each run's checked settings, task and identity."""
