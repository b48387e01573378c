"""What fills the manual's pages from the code and from stored results. `make fill` runs it."""
