name: scaled
_target_: stored_core.Scaled
hidden_size: 6
gains: gain.txt
