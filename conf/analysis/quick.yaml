defaults:
  - full
  - _self_

level: quick
