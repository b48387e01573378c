# A continuous-time RNN whose rates leak, between our embedding and head.
name: ctrnn
_target_: inherited_learned.models.ctrnn.ContinuousTimeRNN
hidden_size: 128
dropout: 0.1
tau: 5.0             # the time constant, in steps
nonlinearity: tanh   # tanh or relu
noise: 0.0           # times √(2 tau), the SD of noise inside the nonlinearity; in training and in the audit
