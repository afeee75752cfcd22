"""The compiled loops of the measures that need no solver."""
