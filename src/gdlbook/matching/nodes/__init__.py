"""Node matching: which node of one graph is which node of another."""
