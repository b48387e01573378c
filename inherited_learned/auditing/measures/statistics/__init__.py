"""Any statistic of a network, set against the same statistic of its untrained twins."""
