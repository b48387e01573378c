defaults:
  - full
  - _self_

level: none
