"""Networks that learn from walks through a maze, with the first paper's analyses.

STAGE is `untrained` or `trained`, and AXIS is `depth`, `radius` or `position`.

With any `analysis`:

- `val/{ll_bits,accuracy}`, `model/parameters`, and curves of `train/{loss_bits,lr}`.
- In the T-maze, `val/junction_accuracy` and `irl/{ll_bits,accuracy,junction_accuracy,largest_gradient}`.

From `analysis=quick`:

- `reference/MODEL/{ll_bits,accuracy}`, for `uniform`, `memoryless`, `full_state`, `lookup`, `untrained_readout` and
  `agent`. Also `reference/full_state/entropy_bits` and `reference/memoryless/node_guess`.
- `filter/{observations,actions,second_order}/{accuracy,ll_bits,entropy_bits}`. Accuracy and entropy are of the node.
- `pc1_rho/STAGE`, `pc1_time_rho/STAGE`, `pca/STAGE/{pc1,top4,total}_variance` and `distance_ratio/STAGE`.
- In the T-maze, `pc{1,2,3}_cue_rho/STAGE` and `pc1_cue_accuracy/STAGE`, which is that of PC1's sign.
- `.../from_step_K`: PC1's ρ, a filter or a node probe, in one stretch of the chunk.
- `group_NAME/{ll_bits,accuracy,steps}`: each of up to 32 animals, on its episodes in the usual validation set.
- `encoding/...`: its classes, its triples, the nodes that it identifies and its correlation with depth.
- `data/share_at_start`: of the decisions, those made at the start node.

From `analysis=probes`:

- `{probe,paper_probe}/node/RUNG` and `probe_penalty/node/RUNG`, for `input`, `clock`, `untrained` and `trained`.

From `analysis=full`:

- `{probe,paper_probe}/LABEL/RUNG`: accuracy. Add `/balanced`, `/bits` (gained over chance), `/class_K` or an action.
  LABEL is `node`, `previous_action`, `node_shuffled`, `node_nonlinear` or `node_AXIS_regressed` (add `/c_C`). The
  radial maze has `visit_bits`, `n_visited` and `arm`, and the T-maze `cue` (add `/junction`).
- `unconverged/...`: that probe's fit stopped early.
- `r2/AXIS/RUNG[/regressed]` and `rsa/{AXIS,graph_distance,path_hamming,subtree}/STAGE[/p]`.
- `lesion[_to_mean]/SET/STAGE/{ll_bits,delta_ll_bits,tv,rank,variance_share}`. SET is `pc1` to `pc4`, `pcs2_4`,
  `pcs5_50`, `random`, `matched_pc1` or `matched_pcs2_4`. Also `.../tv_AXIS_K`, `.../tv_path_K` along the way to the
  reward, a control's `.../worst_delta_ll_bits`, and the T-maze's `.../junction_accuracy`.
- `lesion/propagates`: 0 where a lesion reaches only the head.
- `rollout[_to_mean]/SET/STAGE/{nodes_visited,stay_rate,success,steps_to_success,revisit_rate}`. Success is to reach
  the water or goal, every tip, or the cued arm.
- `splits/NAME/{mean,sd}`: a reference model over other splits.

From `analysis=dynamics`:

- `epoch_N/NAME`: `val/...`, the node probes, PC1's ρ and the distance ratio, at each kept epoch.
"""
