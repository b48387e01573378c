"""Untrained networks of the same design as a module, and the test that they hold nothing trained."""
