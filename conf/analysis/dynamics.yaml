defaults:
  - full
  - _self_

level: dynamics
