"""From what a user passes to the networks and baselines of an audit: arrays, whole networks, or a module's layers."""
