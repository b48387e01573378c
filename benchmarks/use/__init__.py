"""How often the answer to "does the network use it?" is right. Run `python -m benchmarks.use`."""
