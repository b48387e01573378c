"""Run a module over episodes, and read or edit the states of a layer."""
