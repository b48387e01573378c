"""Run folders, and what they say of each run.

An output folder holds:

    runs/ENV-ENCODING-ARCHITECTURE-seedN-IDENTITY/
      run.json, config.yaml     format (2), identity, training settings and the data's digest
      task.npz                  episodes and split, with any maze and encoding; or the arena's recipe
      source/                   a copy of your own modules, if the run uses any; for the record, and never imported
      adopted.json              the hashes of your code and files, if the run has the name that format 1 gave it
      irl.npz                   the inferred reward and policy, with target=irl
      agent.npz                 the fitted cognitive model, with env.model
      played-*.npz              the episodes that an agent played for its audit
      checkpoints/              untrained.pt, epoch-N.pt, trained.pt; resume*.pt while it trains
      curves.json               each epoch's metrics
      training.json             final metrics and code version; there once training has finished
      analyses/IDENTITY/        results.json, arrays.npz, audit.html, audit.json, latents.tsv, figures/, and the
                                finished steps and probes; outputs.json lists the arrays, pages and figures
      current.json              the analysis that MLflow shows
      state.json, ticket.json   progress, and who is to start the run
      timing.json               when work began, and the seconds spent on it
      tracking.json             the `tracking.*` keys, if you gave any
    logs/  mlflow.db  mlartifacts/  paper/  summary/  replaced/

Only `runs/` is needed to rebuild the rest. Its files are written atomically, and do not depend on where it lies. JSON
has no infinite numbers, so `results.json` holds such a metric as `"inf"` or `"-inf"`.

A checkpoint is a plain state dict, and is loaded with `weights_only=True`. Its keys are those of `embed`, `core` and
`head`, and an agent's `critic`. A DisRNN's are `initial`, `update`, `latent` and `choice`, and any `subjects` and
`signal`. A rate network's are `weight_ih`, `weight_hh` (at low rank `weight_hh_m` and `weight_hh_n`), `weight_out`,
`bias` and `bias_out`, from before any constraint. A whole network has its own.

If a file is missing or damaged, `status` names it, and the run's command redoes as little as it can:

- Without `training.json` or `curves.json` it trains again, after moving the folder to `replaced/`.
- A finished run's checkpoint is left missing, since you may have removed it to save space.
- Any other file is made again.

`status` checks the form of each JSON file and the end of every other file. Arrays and weights also have checksums,
which are tested when they are loaded. A value that was altered inside a JSON file is not noticed.
"""
