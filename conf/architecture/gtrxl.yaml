# A gated Transformer-XL.
name: gtrxl
_target_: inherited_learned.models.policies.GTrXLPolicy
hidden_size: 128
dropout: 0.1
layers: 2  # each with a feed-forward width of twice hidden_size
heads: 4             # of attention, in each layer
memory: 200  # earlier steps that a step attends to: a whole chunk
