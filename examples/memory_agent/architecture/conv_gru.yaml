name: conv_gru
_target_: memory_network.TrainedAgent
hidden_size: 32
