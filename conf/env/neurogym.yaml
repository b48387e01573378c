# Simulated trials of NeuroGym's tasks. It needs the extra `neurogym`.
name: neurogym
_target_: inherited_learned.envs.neurogym_trials.trials
task: DelayMatchSample-v0  # or a list in brackets, or the collection yang19
episodes: 2000       # trials
data_seed: 0
period: null         # of a trial, in which its labels are scored; its last, if not set
arguments: null      # for the task, such as {dt:50}
simulated: true
