"""Compiled loops: arrays in, arrays and a status out. Numba and NumPy only."""
