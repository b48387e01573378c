name: mingru
hidden_size: 128
dropout: 0.1
