"""Optimal transport: soft assignment by Sinkhorn's iteration."""
