# A gated recurrent unit: the first paper's network.
name: gru
_target_: inherited_learned.models.policies.GRUPolicy
hidden_size: 128     # units; in a DisRNN, latents
dropout: 0.1         # the rate of dropout before the head
