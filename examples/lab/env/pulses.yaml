name: pulses
_target_: lab_tasks.pulse_counting
episodes: 1000
steps: 16
data_seed: 0
simulated: true
