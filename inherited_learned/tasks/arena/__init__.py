"""Networks that keep track of their position, in the arena and in the box."""
