name: ctrnn
_target_: inherited_learned.models.ctrnn.ContinuousTimeRNN
hidden_size: 128
dropout: 0.1
tau: 5.0             # the time constant, in steps
nonlinearity: tanh   # or relu
noise: 0.0           # inside the recurrence, in training and in the audit
