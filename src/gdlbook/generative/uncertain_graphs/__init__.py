"""Classify nodes when the graph is in doubt, and check the confidence of the result."""
