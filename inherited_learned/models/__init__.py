"""Policies, their cores, the DisRNN and the arena's network."""
