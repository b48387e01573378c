"""A network against recordings: encoding models, and representational similarity."""
