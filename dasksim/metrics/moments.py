"""The mean and covariance of any amount of points, a piece at a time."""

import uuid
from collections.abc import Callable, Iterable, Iterator, Sized
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from dasksim.core.arrays import end_to_end
from dasksim.core.block import Array, Block, offsets_of
from dasksim.core.integers import has_large
from dasksim.core.names import Columns
from dasksim.core.pointset import PointSet, as_pointset, joined_plainly
from dasksim.errors import InputError
from dasksim.metrics.kernels.scatter import scatter

_PIECE_VALUES, _FEWEST_IN_PIECE = 2**20, 1024  # of the points that are measured together
_HELD_VALUES, _FEWEST_HELD = 2**25, 4  # of the pieces' covariances, before they are merged
_SMALL_VALUES = 1000  # of a set that is quicker to copy than to check by itself
_NAME = "to fit"


class Moments(NamedTuple):
    """What is kept of some weighted points.

    The mean is ``anchor + shift``. The anchor is one of the points, so a large offset never
    enters a sum, and a constant column has a spread of exactly zero.
    """

    weight: float
    concentration: float  # the sum of the squared shares: 1 / n for equal weights
    anchor: Array
    shift: Array
    spread: Array  # the covariance matrix, or only its diagonal


def measure_spread(
    x: Any, ddof: int, widest: int, *, diagonal_beyond: bool = False
) -> tuple[Array, Array, Columns]:
    """The mean, covariance and column names of a collection, a list of sets or one set.

    Past ``widest`` dimensions the covariance is refused, or only its diagonal is measured.
    """
    if ddof not in (0, 1):
        raise InputError(f"ddof must be 0 or 1, not {ddof!r}")
    sets = [x] if hasattr(x, "source") and hasattr(x, "reduction") else _as_sets(x)
    lead = next((each for each in sets if each.columns), sets[0])
    if any(each.reduction is not None for each in sets):
        raise InputError("hyperclustered sets have lost some of their spread: fit on the originals")
    if not (full := lead.dims <= widest) and not diagonal_beyond:
        raise InputError(f"{lead.dims:,} coordinates are past the limit of {widest:,} for this fit")
    total = _merged(_measure(each, full) for each in _gathered(sets))
    if total is None or total.concentration >= 1:
        raise InputError("a fit needs at least two points of positive weight")
    if not np.isfinite(total.spread).all():
        raise InputError("the points' variance overflows float64: rescale them")
    return total.anchor + total.shift, total.spread / (1 - ddof * total.concentration), lead.columns


def _as_sets(x: Any) -> list[Any]:
    """A list of sets with their columns lined up. Rows of equal length make one set."""
    if getattr(x, "ndim", None) == 3:
        x = x.reshape(-1, x.shape[2]) if hasattr(x, "reshape") else list(x)
    if not isinstance(x, list | tuple) or not x or not _holds_sets(x):
        return [as_pointset(x, _NAME)]
    if getattr(x[0], "size", 0) < _SMALL_VALUES and (plain := joined_plainly(list(x), None)):
        points, counts = plain[0]["points"], plain[1]
        Block(points, None, offsets_of(counts), range(len(x))).check()
        return [PointSet.trusted(points)]
    sets = [as_pointset(each, index) for index, each in enumerate(x)]
    lead = next((index for index, each in enumerate(sets) if each.columns), 0)
    return [each.aligned_to(sets[lead], index, lead) for index, each in enumerate(sets)]


def _holds_sets(items: Any) -> bool:
    if any(isinstance(item, PointSet) or getattr(item, "ndim", 0) > 1 for item in items):
        return True
    if not all(isinstance(item, Sized) and np.iterable(item) and len(item) for item in items):
        return False
    return np.iterable(next(iter(items[0]))) or len(set(map(len, items))) > 1


def _gathered(sets: list[Any]) -> Iterator[Any]:
    """The sets, with each run of small ones in memory checked and joined into one."""
    if len(sets) == 1:
        yield from sets
        return
    counts, step = np.array([len(each.points) for each in sets]), _piece_rows(sets[0].dims)
    alone = np.array([each.is_lazy for each in sets]) | (counts > step)
    runs = np.where(alone, -1 - np.arange(len(sets)), counts.cumsum() // step).tolist()
    for run, members in groupby(range(len(sets)), runs.__getitem__):
        names = list(members)
        yield sets[names[0]] if run < 0 else _as_one([sets[name] for name in names], names)


def _as_one(sets: list[PointSet], names: list[int]) -> PointSet:
    arrays, weights = [each.points for each in sets], None
    if any(each.raw_weights is not None for each in sets):
        given = (np.ones(len(one)) if one.raw_weights is None else one.raw_weights for one in sets)
        weights = np.concatenate(list(given))
    block = Block(end_to_end(arrays, _NAME), weights, offsets_of(list(map(len, arrays))), names)
    return PointSet.trusted(block.check().points, weights)


def _piece_rows(dims: int) -> int:
    return max(_PIECE_VALUES // dims, _FEWEST_IN_PIECE)


def _measure(data: Any, full: bool) -> Moments | None:
    """The moments of a collection or a set, from those of a bounded number of pieces at a time."""
    compute: Callable[..., Any]
    if not isinstance(data, PointSet):
        pieces = [piece.read.then(_of_block, full) for piece in data.source.pieces()]
        compute = partial(data.source.compute_all, "fit-metric")
    elif data.is_lazy or len(data) > _piece_rows(data.dims):
        pieces, compute = _pieces(data, full)
    else:
        return _of_block(data.block(_NAME), full)
    step = max(_HELD_VALUES // data.dims ** (1 + full), _FEWEST_HELD)
    return _merged(_merged(compute(pieces[at : at + step])) for at in range(0, len(pieces), step))


def _pieces(data: PointSet, full: bool) -> tuple[list[Any], Callable[..., Any]]:
    """The keys of the moments of each piece of a set, and the call that computes some of them."""
    import dask.array as da
    import dask.threaded
    from dask.core import flatten
    from dask.optimization import cull
    from dask.task_spec import Task, TaskRef

    from dasksim.core.run import scheduler

    step, name = _piece_rows(data.dims), f"fit-metric-{uuid.uuid4().hex}"
    arrays = [each for each in (data.points, data.raw_weights) if each is not None]
    starts, get, graph = range(0, len(data), step), dask.threaded.get, {}
    parts: list[Iterable[Any]]
    if data.is_lazy:
        arrays = [da.asarray(each).rechunk((step, -1)[: each.ndim]) for each in arrays]
        get, graph = (
            scheduler(),
            {k: v for each in arrays for k, v in each.__dask_graph__().items()},
        )
        parts = [map(TaskRef, flatten(each.__dask_keys__())) for each in arrays]
    else:
        parts = [np.split(each, starts[1:]) for each in arrays]
    for start, *piece in zip(starts, *parts, strict=True):
        graph[name, start] = Task((name, start), _of_arrays, start, full, *piece)
    return [(name, start) for start in starts], lambda keys: get(cull(graph, keys)[0], keys)


def _of_arrays(start: int, full: bool, points: Any, weights: Any = None) -> Moments | None:
    if weights is not None and not weights.any():
        return None
    name = f"{_NAME}, from point {start}" if start else _NAME
    return _of_block(as_pointset(points, name, weights).block(name), full)


def _of_block(block: Block, full: bool) -> Moments | None:
    points = block.floats() if has_large(block.points) else block.points
    weights = block.weights
    if weights is not None and not weights.all():
        points, weights = points[weights > 0], weights[weights > 0]
    step = _piece_rows(points.shape[1])
    runs = (slice(start, start + step) for start in range(0, len(points), step))
    with np.errstate(over="ignore", invalid="ignore"):
        return _merged(
            _of_run(points[run], None if weights is None else weights[run], full) for run in runs
        )


def _of_run(points: Array, weights: Array | None, full: bool) -> Moments:
    weights = np.ones(len(points)) if weights is None else weights
    anchor, shares = points[weights.argmax()].astype(np.float64), weights / weights.max()
    shares /= shares.sum()
    shift, spread = scatter(points, shares, anchor, full=full)
    return Moments(weights.sum(), np.square(shares).sum(), anchor, shift, spread)


def _merged(parts: Iterable[Moments | None]) -> Moments | None:
    total = None
    for part in filter(None, parts):
        total = part if total is None else _joined(total, part)
    return total


def _joined(a: Moments, b: Moments) -> Moments:
    with np.errstate(over="ignore", invalid="ignore"):
        weight = a.weight + b.weight
        p, q = a.weight / weight, b.weight / weight
        gap = (b.anchor - a.anchor) + (b.shift - a.shift)
        between = np.outer(gap, gap) if a.spread.ndim == 2 else gap * gap
        spread = p * a.spread + q * b.spread + p * q * between
        concentration = p * p * a.concentration + q * q * b.concentration
        return Moments(weight, concentration, a.anchor, a.shift + q * gap, spread)
