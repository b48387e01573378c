"""The figures of a run on choices."""
