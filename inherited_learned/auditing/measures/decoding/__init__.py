"""Linear probes of the labels, and the verdicts that follow from them."""
