name: tiles
seed: 0  # with the run's seed, draws the tiles' vectors
tiles: 8  # along each side of the arena
features: 16
