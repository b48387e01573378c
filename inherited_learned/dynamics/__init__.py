"""The fixed points of a network: its step as a map, the record of what was found, and its figure."""
