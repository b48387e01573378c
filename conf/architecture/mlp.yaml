name: mlp
hidden_size: 128
dropout: 0.1
