"""Agents that learn by reinforcement in a Gymnasium environment."""
