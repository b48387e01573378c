"""All that is particular to PyTorch: reading a layer, making twins, and loading checkpoints."""
