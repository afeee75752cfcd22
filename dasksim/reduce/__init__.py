"""Hyperclusters, and proven bounds on d_S for sets too large to solve exactly."""
