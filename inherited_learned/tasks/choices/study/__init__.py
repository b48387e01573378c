"""The study of a network that was trained on choices."""
