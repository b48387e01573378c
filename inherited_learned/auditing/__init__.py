"""The audit: its engine, baselines, measures and report."""
