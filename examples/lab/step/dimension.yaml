name: dimension
_target_: lab_analyses.dimension
