"""The study of a network that integrates its path in an open arena."""
