"""Networks that learn from walks through a maze, with the first paper's analyses."""
