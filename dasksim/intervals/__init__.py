"""Proven bounds for pairs that are too large to solve exactly."""
