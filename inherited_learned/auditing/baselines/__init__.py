"""What a network is set against."""
