"""What differs between kinds of task: the network, its training and its figures."""
