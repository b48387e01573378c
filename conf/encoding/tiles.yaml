# In the arena: a random vector for each tile of the floor.
name: tiles
_target_: inherited_learned.envs.arena.by_tiles
seed: 0  # with the run's seed, draws the tiles' vectors
tiles: 8  # along each side of the arena
features: 16         # numbers for each tile
