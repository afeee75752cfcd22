"""The compiled loops of the ground distances."""
