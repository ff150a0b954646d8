"""Graph edit distance: exact, bounded by a linear assignment, and learned."""
