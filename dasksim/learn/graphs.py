"""The result of a search as a sparse matrix."""

import numpy as np
import xarray as xr
from scipy.sparse import csr_matrix

from dasksim.errors import InputError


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
    if is_self and shape[0] != shape[1]:
        raise InputError(f"this is only {shape[0]} of the {shape[1]} rows of a self-search")
    if symmetric and not is_self:
        raise InputError("only the graph of a self-search can be symmetric")

    found = near[["index", "distance"]].reset_coords(drop=True).transpose("set", ...).compute()
    columns, distances = found["index"].values.ravel(), found["distance"].values.ravel()
    rows = np.repeat(np.arange(shape[0]), len(columns) // shape[0])
    if symmetric:
        rows, columns, distances = np.r_[rows, columns], np.r_[columns, rows], np.tile(distances, 2)
        order = np.argsort(distances, kind="stable")
        once = order[np.unique((rows * shape[1] + columns)[order], return_index=True)[1]]
        rows, columns, distances = rows[once], columns[once], distances[once]
    if is_self:
        own = np.arange(shape[0])
        rows, columns, distances = np.r_[own, rows], np.r_[own, columns], np.r_[0 * own, distances]
    order = np.lexsort((distances, rows))
    starts = np.searchsorted(rows[order], np.arange(shape[0] + 1))
    return csr_matrix((distances[order], columns[order], starts), shape=shape)
