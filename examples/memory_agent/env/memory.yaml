name: memory
_target_: memory_task.demonstrations
episodes: 2000
slips: 0.2
data_seed: 0
simulated: true
validation_fraction: 0.4
