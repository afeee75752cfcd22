"""Bounds from cells: quick, and sharp in few dimensions or for sets that lie apart."""
