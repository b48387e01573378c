# @package _global_
# An agent must carry a cue along a corridor, and turn that way at its end.
env:
  name: passive_tmaze
  _target_: inherited_learned.envs.passive_tmaze.tmaze
  length: 10         # steps from the cue to the junction

train:
  epochs: 10         # each of epoch_steps batches
  epoch_steps: 25
  batch_size: 64
  entropy: 0.3       # with much less, an agent learns early to walk on, and never tries a turn
