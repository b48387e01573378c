# The disentangled RNN, which carries a few latents through noisy bottlenecks.
name: disrnn
_target_: inherited_learned.models.disrnn.DisRNN
hidden_size: 10      # latents; these five sizes are the paper's
update_layers: 4     # hidden layers of each latent's own network
update_width: 20     # units in each of those layers
choice_layers: 3     # hidden layers of the choice network
choice_width: 16     # units in each of those layers
latent_penalty: 1.0e-3  # on the cost of the latents' bottlenecks
update_penalty: 1.0e-3  # on that of the update networks'
choice_penalty: 1.0e-3  # on that of the choice network's
penalty_scale: 1.0   # multiplies the three above
l2: 1.0e-5           # on the squared hidden weights
warmup: 0.2          # the share of train.epochs that runs with no noise and no penalty
# The rest is for choice tasks. docs/how-to/latents.md explains it.
subject_size: null   # the size of each participant's embedding, such as 2
signal_weight: null  # of the error on env.signal in the loss; 1 if not set
penalty_path: null   # multiples of the penalties, such as [0.3,1,3]; inner held-out data picks one
path_epochs: null    # further epochs for each multiple after the first; 10 if not set
