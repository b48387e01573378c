name: size
_target_: stored_analyses.size
