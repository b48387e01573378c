"""The tables, figures and scorecard of the two papers."""
