"""The compiled loops of the simplex."""
