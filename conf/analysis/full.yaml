level: full
seed: 0                      # samples, noise, permutations, random lesions and rollouts
paper_probe_steps: 5000      # the paper probe's training sample
paper_probe_c: 1.0           # and its inverse penalty
penalty_path: [0.01, 0.1, 1.0, 10.0]  # values of C for the depth-regressed probe
readout_noise: 0.1           # as a share of the states' root-mean-square SD
lookup_window: 8             # observations in the look-up table
permutations: 9999           # of each Mantel test
lesion_to: [zero, mean]      # the paper projects to zero
lesion_controls: 5           # draws of each random control
rollouts: 500
rollout_steps: 200
splits: 20                   # other splits on which the policies and filters are scored
embedding_steps: 1000        # validation steps in the t-SNE and PCA figures
