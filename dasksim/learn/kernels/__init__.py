"""The compiled loops of the neighbour graphs."""
