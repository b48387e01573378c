"""Policies and the compiled kernels that run them on a CPU."""
