"""What is asked of each network."""
