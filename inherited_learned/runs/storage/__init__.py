"""Run folders, and what they say of each run."""
