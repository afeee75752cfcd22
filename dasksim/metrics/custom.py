"""The user's own ground distances: a table, or a function."""

import uuid
from collections.abc import Callable
from functools import cached_property
from typing import Any, Self

import numpy as np
from numba.extending import is_jitted

from dasksim.core.arrays import read_only
from dasksim.core.block import Array, Block
from dasksim.core.cancel import checkpoint
from dasksim.core.names import Coordinates
from dasksim.errors import InputError
from dasksim.metrics.base import CompiledMetric, Metric, check_dims, refuse_points
from dasksim.metrics.kernels.matrices import each_pair, flat, look_up, plain
from dasksim.metrics.parameters import as_flag, as_values, named_values
from dasksim.metrics.specs import digested, write_spec


class Precomputed(CompiledMetric):
    """Distances from a table, such as a graph's or a vocabulary's. A point is an index into it.

    Parameters
    ----------
    table : (k, k) array
        Finite and not negative. Whether it is symmetric, and zero on the diagonal, is detected.
    true_metric : bool
        Your word that it keeps the triangle inequality, which takes too long to check.

    Examples
    --------
    >>> import dasksim
    >>> path = Precomputed([[0, 1, 2], [1, 0, 1], [2, 1, 0]])
    >>> dasksim.distance([0, 1], [1, 2], metric=path)
    1.0
    """

    def __init__(self, table: Any, *, true_metric: bool = False) -> None:
        table, _ = named_values(table, None, "the table of distances")
        self._table = as_values(table, "the table of distances", 2)
        self.symmetric = bool((self.table == self.table.T).all())
        self.zero_diagonal = not self.table.diagonal().any()
        self.true_metric = as_flag(true_metric, "true_metric")
        if self.true_metric and not (self.symmetric and self.zero_diagonal):
            raise InputError("the table of a true metric is symmetric, with zeros on its diagonal")

    @property
    def table(self) -> Array:
        """The distances, read-only."""
        table: Array = read_only(self._table)
        return table

    @cached_property
    def spec(self) -> str:
        table = digested(self.table)
        return write_spec("precomputed", table=table, true_metric=self.true_metric or None)

    def cost_seconds(self, dims: int) -> float:
        return 1e-9

    def matched(self, data: Coordinates) -> Self:
        self._check_dims(data.dims)
        return self

    def features(self, block: Block) -> Array:
        self._check_dims(block.points.shape[1])
        indices, size = super().features(block), len(self.table)
        usable = (indices >= 0) & (indices < size) & (indices == np.floor(indices))
        refuse_points(block, usable, f"an index into this table is a whole number, 0 to {size - 1}")
        return indices

    def write_costs(self, x: Array, y: Array, out: Array) -> None:
        table = self._table = plain(self._table)  # a worker may have been sent a read-only one
        look_up(table, x[:, 0].astype(np.int64), y[:, 0].astype(np.int64), *flat(out))

    def _check_dims(self, dims: int) -> None:
        check_dims(dims, 1, "under Precomputed a point is one index into the table")


class Custom(Metric):
    """A function of two points. A bare callable as ``metric=`` stands for ``Custom(function)``.

    Parameters
    ----------
    function : callable
        Takes two (d,) float64 arrays and returns a finite distance that is not negative. One that
        is compiled by ``numba.njit`` is called from compiled code.
    key : str, optional
        Names the function in results. A stored run resumes only with the same key, so change it
        when the function changes.
    vectorized : bool
        The function takes (n, d) and (m, d) arrays, and returns the (n, m) distances.
    symmetric, zero_diagonal, true_metric : bool
        Your word for the properties that shortcuts rely on. ``true_metric`` implies the others.

    Examples
    --------
    >>> import dasksim
    >>> capped = Custom(lambda x, y: min(abs(x - y).sum(), 3.0), key="cap 3", true_metric=True)
    >>> dasksim.compare([0, 1], [0, 9], metric=capped).kantorovich
    1.5
    """

    def __init__(
        self,
        function: Callable[[Array, Array], Any],
        *,
        key: str | None = None,
        vectorized: bool = False,
        symmetric: bool = False,
        zero_diagonal: bool = False,
        true_metric: bool = False,
    ) -> None:
        if not callable(function):
            raise InputError(f"a custom metric is a function of two points, not {function!r:.60}")
        self.function, self.vectorized = function, as_flag(vectorized, "vectorized")
        self.true_metric = as_flag(true_metric, "true_metric")
        self.symmetric = as_flag(symmetric, "symmetric") or self.true_metric
        self.zero_diagonal = as_flag(zero_diagonal, "zero_diagonal") or self.true_metric
        self.resumable = key is not None
        self._identity = identify(function, key)

    @property
    def spec(self) -> str:
        claims = ("symmetric", "zero_diagonal", "true_metric")
        claimed = {claim: True for claim in claims if getattr(self, claim)}
        return write_spec("custom", **self._identity, **claimed)

    def cost_seconds(self, dims: int) -> float:
        return 1e-8 + 1e-9 * dims if self.vectorized or is_jitted(self.function) else 3e-6

    def costs(self, x: Array, y: Array) -> Array:
        x, y = x.copy(), y.copy()  # features can be the user's own points
        if not len(x) or not len(y):
            return np.empty((len(x), len(y)))
        if self.vectorized:
            returned = self.function(x, y)
        elif is_jitted(self.function):
            returned = each_pair(self.function, x, y)
        else:
            others, returned = list(y), []
            for point in x:
                checkpoint()
                returned.append(_one_each([self.function(point, other) for other in others]))
        costs = as_returned(returned, (len(x), len(y)), "the metric's function")
        if not (usable := np.isfinite(costs) & (costs >= 0)).all():
            i, j = np.argwhere(~usable)[0]
            raise InputError(
                f"the metric's function returned {costs[i, j]} for the points {x[i]} and {y[j]}; "
                "a distance must be finite and not negative"
            )
        return costs


def identify(function: Callable[..., Any], key: str | None) -> dict[str, str]:
    """The part of a spec that stands for a function.

    Nothing tells whether a function, or what it refers to, has changed. So one without a key is
    never taken for another.
    """
    if key is None:
        name = getattr(function, "__name__", type(function).__name__)
        return {"function": str(name), "unkeyed": uuid.uuid4().hex[:16]}
    if not isinstance(key, str) or not key:
        raise InputError(f"key must be some text that names the function, not {key!r:.60}")
    return {"key": str(key)}


def as_returned(value: Any, shape: tuple[int | str, ...], who: str) -> Array:
    """What a user's function returned, as a float64 array of our own. A letter is any length."""
    array = _as_array(value)
    lengths = zip(shape, array.shape, strict=False)
    fits = array.ndim == len(shape) and all(isinstance(a, str) or a == b for a, b in lengths)
    if array.dtype.kind not in "biuf" or not fits:
        raise InputError(
            f"{who} gave {array.dtype} values of shape {array.shape}, "
            f"where real numbers of shape ({', '.join(map(str, shape))}) were needed"
        )
    return np.array(array, np.float64, order="C")


def _one_each(values: list[Any]) -> Array:
    """A row of results. In one dimension ``abs(x - y)`` is an array of one, and means a number."""
    row = _as_array(values)
    return row.reshape(-1) if row.size == len(values) else row


def _as_array(values: Any) -> Array:
    try:
        return np.asarray(values)
    except ValueError:  # ragged
        return np.empty(len(values), object)
