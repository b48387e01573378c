"""Networks that keep track of their position, in the arena and in the box.

- `val/{loss_bits,position_error_m}`; in the box, `val/loss`.
- From `analysis=quick`: `reference/{centre,start,untrained}/position_error_m` and `reference/untrained/loss_bits`.
- From `analysis=probes`: `gridness/{mean,minmax}/SOURCE/{share,highest,null_share,beyond_null}`. SOURCE is
  `untrained`, `zero_state`, `trained` or `no_network`.
"""
