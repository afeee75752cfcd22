"""The result of a search as a sparse matrix."""

import numpy as np
import xarray as xr
from scipy.sparse import csr_matrix

from dasksim.core.block import Array
from dasksim.errors import InputError
from dasksim.learn.kernels.links import sort_rows


def neighbors_graph(near: xr.Dataset, *, symmetric: bool = False) -> csr_matrix:
    """The distances of `dasksim.nearest`, as ``metric="precomputed"`` takes them.

    As in scikit-learn's own graphs, each row is in order of distance, zeros are stored, and after
    a self-search each set comes first in its own row. So a search with ``k`` neighbours serves an
    estimator with ``n_neighbors=k``.

    Parameters
    ----------
    near : Dataset
        What `dasksim.nearest` returned. It is computed if it is lazy.
    symmetric : bool
        Also link each set to those that have it as a neighbour, as UMAP requires. Should the two
        directions differ, the shorter counts.

    Returns
    -------
    (sets, candidates) scipy.sparse.csr_matrix

    Examples
    --------
    >>> import dasksim
    >>> near = dasksim.nearest([[0, 2, 3], [0, 2, 4], [2, 3, 4]], k=1)
    >>> neighbors_graph(near).toarray().round(3)
    array([[0. , 0.2, 0. ],
           [0.2, 0. , 0. ],
           [0. , 0.6, 0. ]])
    """
    if not isinstance(near, xr.Dataset) or "candidates" not in near.attrs or "set" not in near.dims:
        raise InputError("neighbors_graph takes the Dataset that dasksim.nearest returns")
    shape = near.sizes["set"], int(near.attrs["candidates"])
    is_self = bool(near.attrs["self_search"])
    if symmetric and not is_self:
        raise InputError("only the graph of a self-search can be symmetric")
    columns, distances = _links(near, shape, is_self)
    if is_self:
        columns = np.insert(columns, 0, np.arange(shape[0]), axis=1)
        distances = np.insert(distances, 0, 0, axis=1)
    starts = np.arange(shape[0] + 1) * columns.shape[1]
    graph = csr_matrix((distances.ravel(), columns.ravel(), starts), shape=shape, copy=True)
    if symmetric:
        graph = _both_ways(graph)
    sort_rows(graph.indptr, graph.indices, graph.data, is_self)
    return graph


def _links(near: xr.Dataset, shape: tuple[int, int], is_self: bool) -> tuple[Array, Array]:
    """The (sets, neighbours) indices and distances, if they still mean what the search found."""
    if is_self and shape[0] != shape[1]:
        raise InputError(f"this is only {shape[0]} of the {shape[1]} rows of a self-search")
    found = near[["index", "distance", "name"]].reset_coords(drop=True).transpose("set", ...)
    index, distances, names = (
        each.values.reshape(shape[0], -1) for each in found.compute().values()
    )
    if index.dtype.kind != "i" or not 0 <= index.min() <= index.max() < shape[1]:
        raise InputError("some neighbours are masked or changed: pass them as they were found")
    if is_self and (near["set"].values[index] != names).any():
        raise InputError("the rows of a self-search must be in their original order")
    return index, distances


def _both_ways(graph: csr_matrix) -> csr_matrix:
    """Each link in both directions, at the shorter of its distances."""
    # SciPy takes a zero for no link. The bits of a distance, inverted, keep it and are ordered.
    graph.data = ~(graph.data + 0.0).view(np.uint64)
    graph = graph.maximum(graph.T)
    graph.data = (~graph.data).view(np.float64)
    return graph
