name: gru
hidden_size: 128
dropout: 0.1
