# A plain RNN.
name: rnn
_target_: inherited_learned.models.rnn.VanillaRNN
hidden_size: 128
dropout: 0.1
nonlinearity: tanh   # tanh or relu
