"""Networks that learn from any episodes: a fixed set, or fresh trials for each batch."""
