defaults:
  - full
  - _self_

level: probes
