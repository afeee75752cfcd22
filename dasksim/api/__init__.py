"""Entry points: each validates, plans, builds and labels."""
