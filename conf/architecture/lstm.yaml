name: lstm
hidden_size: 128
dropout: 0.1
