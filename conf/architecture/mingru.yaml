# A GRU whose gate sees only the input.
name: mingru
_target_: inherited_learned.models.policies.MinGRUPolicy
hidden_size: 128
dropout: 0.1
