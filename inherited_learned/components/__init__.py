"""The parts of a run that a YAML file names by its `_target_`: ours and users' alike."""
