"""The mean and covariance of any amount of points, a piece at a time."""

import uuid
from collections.abc import Iterable, Sized
from typing import Any, NamedTuple

import numpy as np

from dasksim.block import Array, Block
from dasksim.errors import InputError
from dasksim.kernels.matrices import products
from dasksim.pointset import Columns, PointSet, as_pointset

_RUN_VALUES, _FEWEST_IN_RUN = 2**16, 512  # of the points that are summed together, in the cache
_PIECE_VALUES = 2**21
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
    total = _merged(_measure(each, full) for each in sets)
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
    sets = [as_pointset(each, index) for index, each in enumerate(x)]
    lead = next((index for index, each in enumerate(sets) if each.columns), 0)
    return [each.aligned_to(sets[lead], index, lead) for index, each in enumerate(sets)]


def _holds_sets(items: Any) -> bool:
    if any(isinstance(item, PointSet) or getattr(item, "ndim", 0) > 1 for item in items):
        return True
    if not all(isinstance(item, Sized) and np.iterable(item) and len(item) for item in items):
        return False
    return np.iterable(next(iter(items[0]))) or len(set(map(len, items))) > 1


def _measure(data: Any, full: bool) -> Moments | None:
    """The moments of a collection or a set."""
    if not isinstance(data, PointSet):
        reads = [piece.read.then(_of_block, full) for piece in data.source.pieces()]
        return _merged(data.source.compute_all("fit-metric", reads))
    if not data.is_lazy:
        return _of_block(data.block(_NAME), full)
    return _merged(_of_chunks(data, full))


def _of_chunks(data: PointSet, full: bool) -> list[Moments | None]:
    """The moments of each piece of a lazy set, on the current scheduler."""
    import dask.array as da
    from dask.core import flatten
    from dask.task_spec import Task, TaskRef

    from dasksim.source import scheduler

    step, name = max(_PIECE_VALUES // data.dims, 1), f"fit-metric-{uuid.uuid4().hex}"
    arrays = [da.asarray(data.points).rechunk((step, -1))]
    if data.raw_weights is not None:
        arrays.append(da.asarray(data.raw_weights).rechunk(step))
    graph = {key: task for array in arrays for key, task in array.__dask_graph__().items()}
    chunks = zip(*(flatten(array.__dask_keys__()) for array in arrays), strict=True)
    pieces = {
        (name, i): Task((name, i), _of_arrays, i * step, full, *map(TaskRef, keys))
        for i, keys in enumerate(chunks)
    }
    return list(scheduler()(graph | pieces, list(pieces)))


def _of_arrays(start: int, full: bool, points: Any, weights: Any = None) -> Moments | None:
    if weights is not None and not weights.any():
        return None
    name = f"{_NAME}, from point {start}" if start else _NAME
    return _of_block(as_pointset(points, name, weights).block(name), full)


def _of_block(block: Block, full: bool) -> Moments | None:
    points, weights = block.points, block.weights
    if weights is not None and not weights.all():
        points, weights = points[weights > 0], weights[weights > 0]
    step = max(_RUN_VALUES // points.shape[1], _FEWEST_IN_RUN)
    runs = (slice(start, start + step) for start in range(0, len(points), step))
    with np.errstate(over="ignore", invalid="ignore"):
        return _merged(
            _of_run(points[run], None if weights is None else weights[run], full) for run in runs
        )


def _of_run(points: Array, weights: Array | None, full: bool) -> Moments:
    anchor = points[0 if weights is None else weights.argmax()].astype(np.float64)
    offsets = np.subtract(points.T, anchor[:, None], order="C")
    if weights is None:
        weight, concentration, shift = len(points), 1 / len(points), offsets.mean(axis=1)
        roots = np.sqrt(concentration)
    else:
        shares = weights / weights.max()
        shares /= shares.sum()
        weight, concentration = weights.sum(), np.square(shares).sum()
        shift, roots = np.einsum("ij,j", offsets, shares), np.sqrt(shares)
    offsets -= shift[:, None]
    offsets *= roots
    spread = products(offsets, offsets) if full else np.einsum("ij,ij->i", offsets, offsets)
    return Moments(weight, concentration, anchor, shift, spread)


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
