"""The mean and covariance of any amount of points, a piece at a time."""

from collections.abc import Callable, Iterable, Sized
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from dasksim.core.arrays import as_numbers, is_lazy
from dasksim.core.block import Array, Block, Fields
from dasksim.core.graph import nested
from dasksim.core.integers import has_large
from dasksim.core.joining import join_sets
from dasksim.core.lazy import DaskChunks, Lazy, compute
from dasksim.core.names import Columns
from dasksim.core.pointset import BaseCollection, PointSet, as_pointset
from dasksim.core.preprocessing import identities
from dasksim.core.run import on_threads
from dasksim.errors import InputError
from dasksim.metrics.kernels.scatter import scatter

_PIECE_VALUES, _FEWEST_IN_PIECE = 2**20, 1024  # of the points that are measured together
_HELD_VALUES, _FEWEST_HELD = 2**25, 4  # of the pieces' covariances, before they are merged
_NAME = "to fit"


class Scatter(NamedTuple):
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
    run: Callable[[list[Lazy]], list[Any]]
    if isinstance(x, BaseCollection):
        reads, dims = [piece.read for piece in x.source.pieces()], x.source.dims
        run = partial(x.source.compute_all, "fit")
    else:
        fields, x = _flat(x)
        lazy, dims = any(map(is_lazy, fields.values())), x.dims
        reads = (_of_chunks if lazy else _of_slices)(fields, _piece_rows(dims))
        run = partial(compute, get=None if lazy else on_threads, name="fit")
    if x.reduction is not None:
        raise InputError("hyperclustered sets have lost some of their spread: fit on the originals")
    if not (full := dims <= widest) and not diagonal_beyond:
        raise InputError(f"{dims:,} coordinates are past the limit of {widest:,} for this fit")
    pieces = [read.then(_of_block, full) for read in reads]
    step = max(_HELD_VALUES // dims ** (1 + full), _FEWEST_HELD)
    total = _merged(_merged(run(pieces[at : at + step])) for at in range(0, len(pieces), step))
    if total is None or total.concentration >= 1:
        raise InputError("a fit needs at least two points of positive weight")
    if not np.isfinite(total.spread).all():
        raise InputError("the points' variance overflows float64: rescale them")
    columns = tuple(identities(x)) or None  # a marker may be on another channel elsewhere
    return total.anchor + total.shift, total.spread / (1 - ddof * total.concentration), columns


def _flat(x: Any) -> tuple[Fields, PointSet]:
    """All the points, and a set that has their columns. Rows of equal length make one set."""
    if getattr(x, "ndim", None) == 3:
        x = x.reshape(-1, x.shape[2]) if hasattr(x, "reshape") else list(x)
    if not isinstance(x, list | tuple) or not x or not _holds_sets(x):
        whole = as_pointset(x, _NAME)
        return whole.fields, whole
    fields, counts, lead = join_sets(x, range(len(x)))
    if not any(map(is_lazy, fields.values())):
        Block.sized(fields, counts, range(len(x))).check()
    return fields, lead


def _holds_sets(items: Any) -> bool:
    if any(isinstance(item, PointSet) or getattr(item, "ndim", 0) > 1 for item in items):
        return True
    if not all(isinstance(item, Sized) and np.iterable(item) and len(item) for item in items):
        return False
    return np.iterable(next(iter(items[0]))) or len(set(map(len, items))) > 1


def _piece_rows(dims: int) -> int:
    return max(_PIECE_VALUES // dims, _FEWEST_IN_PIECE)


def _of_slices(fields: Fields, step: int) -> list[Lazy]:
    return [
        Lazy(
            nested(_checked, tuple(each[start : start + step] for each in fields.values()), start),
            {},
        )
        for start in range(0, len(fields["points"]), step)
    ]


def _of_chunks(fields: Fields, step: int) -> list[Lazy]:
    import dask.array as da

    arrays = [DaskChunks(da.asarray(a).rechunk((step, -1)[: a.ndim])) for a in fields.values()]
    return [
        Lazy.all([chunks.one(number) for chunks in arrays]).then(_checked, number * step)
        for number in range(len(arrays[0].keys))
    ]


def _checked(arrays: Iterable[Any], first: int) -> Block:
    given = zip(("points", "weights"), arrays, strict=False)
    fields = {field: as_numbers(array, _NAME, field) for field, array in given}
    return Block.sized(fields, [len(fields["points"])], [_NAME], first).check()


def _of_block(block: Block, full: bool) -> Scatter | None:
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


def _of_run(points: Array, weights: Array | None, full: bool) -> Scatter:
    weights = np.ones(len(points)) if weights is None else weights
    anchor, shares = points[weights.argmax()].astype(np.float64), weights / weights.max()
    shares /= shares.sum()
    shift, spread = scatter(points, shares, anchor, full=full)
    return Scatter(weights.sum(), np.square(shares).sum(), anchor, shift, spread)


def _merged(parts: Iterable[Scatter | None]) -> Scatter | None:
    total = None
    for part in filter(None, parts):
        total = part if total is None else _joined(total, part)
    return total


def _joined(a: Scatter, b: Scatter) -> Scatter:
    with np.errstate(over="ignore", invalid="ignore"):
        weight = a.weight + b.weight
        p, q = a.weight / weight, b.weight / weight
        gap = (b.anchor - a.anchor) + (b.shift - a.shift)
        between = np.outer(gap, gap) if a.spread.ndim == 2 else gap * gap
        spread = p * a.spread + q * b.spread + p * q * between
        concentration = p * p * a.concentration + q * q * b.concentration
        return Scatter(weight, concentration, a.anchor, a.shift + q * gap, spread)
