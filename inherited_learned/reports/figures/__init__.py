"""The figures that one run keeps, and the pieces that the papers' figures share with them."""
