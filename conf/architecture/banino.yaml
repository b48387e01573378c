# The arena's LSTM, with the linear layer in which grid cells are sought.
name: banino
_target_: inherited_learned.models.banino.BaninoNetwork
hidden_size: 128     # units
units: 512  # of the linear layer, which is scored for gridness
dropout: 0.5         # the rate of dropout before the head
