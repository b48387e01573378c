"""Whether behaviour suffers when directions are removed from the states."""
