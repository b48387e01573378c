name: banino
_target_: inherited_learned.models.banino.BaninoNetwork
hidden_size: 128  # of the LSTM
units: 512  # of the linear layer, which is scored for gridness
dropout: 0.5
