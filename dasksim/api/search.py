"""Each set's nearest sets, without the matrix."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from dasksim import measures
from dasksim.api.request import Request
from dasksim.core.block import Array
from dasksim.engine.graph import TileGraph
from dasksim.engine.tiling import LAZY_TILE_LIMIT
from dasksim.measures import Measure, Similarity, Tolerance
from dasksim.metrics import MetricLike
from dasksim.neighbors.pruning import can_prune
from dasksim.neighbors.search import SetSearch
from dasksim.neighbors.topk import check_k

DIMS = ("set", "neighbor")

# Tiles are planned as if pruning left this share of their work. Larger tiles also prune better.
_SOLVED_SHARE = 1 / 8


def nearest(
    sets: Any,
    others: Any = None,
    k: int = 5,
    *,
    metric: MetricLike = "euclidean",
    measure: str = "similarity-distance",
    tolerance: Tolerance = "auto",
    solver: str = "native",
    seed: int = 0,
) -> xr.Dataset:
    """Find the ``k`` nearest sets of each set, lazily.

    The answer is that of sorting each row of `pairwise`, with ties broken by position. But the
    matrix is never held, and a pair is not solved once a lower bound proves it too far. Call
    ``.compute()`` once and keep what it returns: each use of a lazy variable searches again.

    Parameters
    ----------
    sets : Collection, or list of (n, d) arrays
        The queries.
    others : Collection or list, optional
        The candidates. By default they are ``sets``, and no set is its own neighbour.
    k : int
    metric, measure, tolerance, solver, seed
        As for `pairwise`. A pair that is approximated is ranked by its estimate, once intervals
        that overlap at the k-th place are narrowed to a quarter of the tolerance. One that could
        not be proven is ranked by its ``lower`` bound.

    Returns
    -------
    xarray.Dataset
        With the dimensions ``("set", "neighbor")``, nearest first: each neighbour's ``index``
        and ``name`` among the candidates, its ``distance``, and for d_S the ``lower`` and
        ``upper`` bounds on that. A label ``kind`` appears as ``kind`` and ``other_kind``.

    See Also
    --------
    dasksim.learn.neighbors_graph : the result as a sparse matrix, for scikit-learn and UMAP

    Examples
    --------
    >>> import dasksim
    >>> sets = dasksim.from_arrays([[0, 2, 3], [0, 2, 4], [2, 3, 4]], names=["a", "b", "c"])
    >>> near = dasksim.nearest(sets, k=1).compute()
    >>> near.name.values.ravel(), near.distance.values.ravel().round(3)
    (array(['b', 'a', 'b'], dtype=object), array([0.2, 0.2, 0.6]))
    """
    chosen = measures.resolve(measure, metric=metric, tolerance=tolerance, solver=solver, seed=seed)
    request, k = _validate(sets, others, k, chosen)
    return _label(request, _build(request, k, lazy=True).lazy())


def nearest_now(sets: Any, others: Any, k: int, measure: Measure, *, progress: bool) -> xr.Dataset:
    """The result of `nearest`, computed while progress is shown."""
    request, k = _validate(sets, others, k, measure)
    return _label(request, _build(request, k, lazy=False).now(progress=progress))


def _validate(sets: Any, others: Any, k: Any, measure: Measure) -> tuple[Request, int]:
    if isinstance(measure, Similarity):
        measure = replace(measure, variables=("distance", "lower", "upper"))
    request = Request.of(sets, others, measure)
    return request, check_k(k, len(request.job.columns) - (others is None))


def _build(request: Request, k: int, *, lazy: bool) -> SetSearch:
    job = request.job
    if can_prune(job.measure):
        job = replace(job, solved_share=_SOLVED_SHARE)
    grid = replace(request, job=job).grid(LAZY_TILE_LIMIT, "search for fewer sets at a time")
    return SetSearch(
        TileGraph(job, grid, salt=("nearest", k), lazy=lazy), k, _neighbor_labels(request)
    )


def _neighbor_labels(request: Request) -> dict[str, Array]:
    """The candidates' names and labels, as the result calls them."""
    labels = {name: values for name, (dim, values) in request.coords.items() if dim != "set"}
    return {"name": labels.pop("other"), **labels}


def _label(request: Request, found: Mapping[str, Any]) -> xr.Dataset:
    coords: dict[str, Any] = {"neighbor": np.arange(found["index"].shape[1])}
    arrays = {name: (DIMS, found[name]) for name in ("index", "name", *found)}
    for name, (dim, values) in request.coords.items():
        if name != "other":
            coords[name] = (dim, values) if dim == "set" else arrays.pop(name)
    search = {"candidates": len(request.job.columns), "self_search": int(request.others is None)}
    return xr.Dataset(arrays, coords, request.job.measure.attrs | search)
