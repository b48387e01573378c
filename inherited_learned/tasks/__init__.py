"""One folder for each kind of task. `runs/kinds.py` finds them by their `task` modules, so no list names them."""
