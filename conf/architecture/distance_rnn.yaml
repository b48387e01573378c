# The box's RNN, whose states have length 1.
name: distance_rnn
_target_: inherited_learned.models.distance_rnn.DistanceRNN
hidden_size: 256
