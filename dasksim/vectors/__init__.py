"""The ground distances between rows, not sets: for NumPy, Dask and Zarr arrays and DataFrames."""

from dasksim.vectors.edges import TriEdge, tri_edge
from dasksim.vectors.matrix import cdist
from dasksim.vectors.neighbors import nearest

__all__ = ["TriEdge", "cdist", "nearest", "tri_edge"]
