name: gru
_target_: inherited_learned.models.policies.GRUPolicy
hidden_size: 128
dropout: 0.1
