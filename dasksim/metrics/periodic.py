"""The Euclidean distance where some coordinates wrap around, as angles and times of day do."""

import copy
import math
from numbers import Real
from typing import Any, Self

import numpy as np

from dasksim.core.block import Array, Block
from dasksim.core.names import Coordinates, match
from dasksim.errors import InputError
from dasksim.metrics.base import check_dims
from dasksim.metrics.formula import FormulaMetric
from dasksim.metrics.kernels.costs import PERIODIC
from dasksim.metrics.parameters import named_values
from dasksim.metrics.specs import write_spec


class Periodic(FormulaMetric):
    """The Euclidean distance, with the gap in a periodic coordinate taken the shorter way round.

    Values may lie anywhere: with a period of 360, both -10 and 710 are 350.

    Parameters
    ----------
    periods : sequence, mapping or float
        The period of each coordinate, or None for one that does not wrap. A mapping names the
        periodic columns, and one number is the period of all.

    Examples
    --------
    >>> from dasksim import vectors
    >>> vectors.cdist([[0, 358]], [[3, 2]], metric=Periodic([None, 360])).compute()
    array([[5.]])
    >>> Periodic({"hour": 24})
    <metric periodic(periods={'hour': 24.0})>
    """

    formula = PERIODIC
    symmetric = zero_diagonal = true_metric = True

    def __init__(self, periods: Any) -> None:
        values, names = named_values(periods, None, "the periods")
        self.periods: Any
        if isinstance(values, Real):
            self.periods = _period(values, "the period")
        elif isinstance(values, str) or not np.iterable(values) or not list(values):
            raise InputError(f"the periods are {periods!r:.60}; give one for each coordinate")
        else:
            keys = names or range(len(list(values)))
            each = {
                key: None if value is None else _period(value, f"the period of coordinate {key!r}")
                for key, value in zip(keys, values, strict=True)
            }
            self.periods = each if names else list(each.values())
        self._by_column = None if names else self.periods

    @property
    def spec(self) -> str:
        return write_spec("periodic", periods=self.periods)

    def feature_dims(self, dims: int) -> int:
        return 2 * dims

    def matched(self, data: Coordinates) -> Self:
        matched = copy.copy(self)
        if isinstance(self.periods, dict) and data.columns:
            places = match(list(self.periods), data.columns, "the data")
            by_place = dict(zip(places, self.periods.values(), strict=True))
            matched._by_column = [by_place.get(place) for place in range(data.dims)]
        matched._periods_of(data.dims)
        return matched

    def features(self, block: Block) -> Array:
        """Each coordinate, within half a period of 0, and then its distance from the seam there.

        Neither step rounds a point that is near the seam. A coordinate with no period is given its
        distance from 0, since the way by 0 is never shorter than the direct one.
        """
        points = block.floats()
        features = np.empty((len(points), 2 * points.shape[1]))
        for k, period in enumerate(self._periods_of(points.shape[1])):
            place = points[:, k]
            if period is not None:
                place = np.fmod(place, period)
                place += period * ((place < -period / 2) * 1.0 - (place >= period / 2))
            features[:, 2 * k] = place
            features[:, 2 * k + 1] = abs(place) if period is None else period / 2 - abs(place)
        return features

    def _periods_of(self, dims: int) -> list[float | None]:
        if self._by_column is None:
            raise InputError(
                f"{self!r} names its columns, but the points have no column names; give a period "
                "or None for each coordinate, as in Periodic([None, 360])"
            )
        periods = self._by_column if isinstance(self._by_column, list) else [self._by_column] * dims
        check_dims(dims, len(periods), f"{self!r} is for {len(periods):,}")
        return periods


def _period(value: Any, what: str) -> float:
    if isinstance(value, Real) and not isinstance(value, bool) and 1e-300 < float(value) < math.inf:
        return float(value)
    raise InputError(f"{what} must be a positive, finite number or None, not {value!r:.60}")
