# A long short-term memory.
name: lstm
_target_: inherited_learned.models.policies.LSTMPolicy
hidden_size: 128
dropout: 0.1
