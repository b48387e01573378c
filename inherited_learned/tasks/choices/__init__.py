"""Networks that predict trial-by-trial choices, with the second paper's analyses."""
