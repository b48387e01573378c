"""Networks that predict trial-by-trial choices, with the second paper's analyses.

A likelihood is the geometric mean of the probabilities given to the choices. Latents are numbered from the most open.

With any `analysis`:

- `{val,train}/likelihood`, `disrnn/open_latents`, `model/best_epoch`, and a curve of `train/penalty`.
- With `train.stopping_fraction`, a curve of `train/stopping_likelihood`, on the participants that pick the best epoch.
- `reference/{agent,cognitive}/likelihood`: the generating agent's, or the fitted model's, on the held-out trials.
- `cognitive/{PARAMETER,converged,at_limits}`, and `pretrain/likelihood` from before fine-tuning.
- `scale/reward/{low,high}`, `scale/divisor/INPUT` and `cognitive/PARAMETER/in_user_units`, after any rescaling.
- `path/{chosen_scale,inner_units}` and `path/K/{scale,open_latents,inner_likelihood,shortfall,shortfall_se}`. The
  shortfall of stage K is from the best stage, in nats a trial.
- `baseline/MODEL/{pooled,individual}/{likelihood,training_score,group_NAME/likelihood}`,
  `baseline/MODEL/{parameter/NAME,converged,at_limits}` and `reference/best_baseline/likelihood`. Each participant's
  own parameters are in `run.arrays`, as `baseline/MODEL/parameter/NAME`, in the order of `baseline/MODEL/participants`.

From `analysis=quick`:

- `reference/memoryless/likelihood`: a table of the choices that follow each input.
- `[reference/MODEL/]group_NAME/likelihood` and `group_NAME/steps`: each held-out participant.
- `accuracy/{data,predicted,played}/WHAT[/se]` and `accuracy/n/WHAT`. WHAT is `encounter_K`, `inference`,
  `session_S/block_B`, or the slope `within_blocks`, `across_blocks` or `across_sessions`.
- `latent_K/{sigma,choice_sigma,open_inputs,open_stimuli}` and `latent_K/{r,r_within_sessions}/VARIABLE`.
- `recovery/{VARIABLE,passed}`, in the bandit.
- `habits/{data,predicted,played}/{stay_after_low,stay_after_high,stay_after_K,reward}[/se]`.
- `embedding/{open_dimensions,main_axis_share}` and `embedding/COLUMN/{rho,epsilon_squared,p,n}`.
- `signal/{task,cognitive,untrained,trained,head}/r2`, `signal/gain_on_{task,untrained}`, each also with `_low` and
  `_high`, and `signal/n`.

From `analysis=probes`:

- `lesion/{none,latent_K,closed}/{likelihood,predicted/inference,played/inference}`.
"""
