"""Mazes, their encodings and the animals and agents that walk them."""
