"""Whether the network uses a label: its code in the states is swapped for that of another episode."""
