# A network with no memory.
name: mlp
_target_: inherited_learned.models.policies.MLPPolicy
hidden_size: 128
dropout: 0.1
