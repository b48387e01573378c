"""What the audit knows of a model, and how arrays and PyTorch modules are given that form."""
