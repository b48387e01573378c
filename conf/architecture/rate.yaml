# The usual rate network, which is linear in and out.
name: rate
_target_: inherited_learned.models.rate.RateNetwork
hidden_size: 64
tau: 5.0                 # the time constant, in steps
gain: 1.0                # of the initial recurrent weights: their spectral radius, roughly
noise: 0.05              # the SD, roughly, that it gives an unconnected unit; in training and afterwards
nonlinearity: null       # tanh or relu; tanh, or with Dale's law relu, if not set
rank: null               # of the recurrent weights; full, if not set
dale: false              # true gives all of a unit's outgoing weights one sign
excitatory_share: 0.8    # of the units, under Dale's law
positive_inputs: false   # true keeps the input weights from being negative
excitatory_readout: false  # true reads only the excitatory units, under Dale's law
rate_penalty: 1.0e-4     # times the mean squared rate
weight_l1: 0.0           # times the recurrent weights' mean absolute value
weight_l2: 0.0           # times their mean square
dropout: 0.0             # of the rates that the read-out gets
