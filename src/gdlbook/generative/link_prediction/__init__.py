"""Predict missing edges, among the present nodes or for new ones, with auto-encoders."""
