"""The distances that this process has solved, found again by the content of the sets.

scikit-learn clones an estimator for every fold and parameter, so no estimator could hold them.
"""

import hashlib
import inspect
import pickle
import threading
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import cloudpickle
import numpy as np
import pandas as pd

from dasksim.api.matrix import pairwise_now
from dasksim.api.search import nearest_now
from dasksim.collection import Collection
from dasksim.core.block import Array
from dasksim.measures import Measure
from dasksim.metrics.base import Metric

# Past any of these limits, what was used longest ago is dropped.
_MOST_BYTES, _MOST_RECORDS, _MOST_OF_MEMORY = 2**31, 512, 1 / 8
_FEW_BYTES = 2**24  # are kept on any machine, and copied at once
# A search finds at least this many neighbours, so that it also serves other values of k.
_FEWEST_NEIGHBORS = 16


class _MeasureKey(NamedTuple):
    """All that a distance depends on besides its sets.

    A function that is defined again is another object, even if its key was left as it was.
    """

    digest: str | None  # None if the distances cannot be recognised again
    function: object

    @classmethod
    def of(cls, sets: Collection, measure: Measure) -> "_MeasureKey":
        function = getattr(measure.ground, "function", None)
        if (state := _state_of(measure.ground)) is None:
            return cls(None, function)
        text = repr((measure.attrs, sets.columns, sets.reduction, id(function)))
        digest = hashlib.sha256(text.encode() + state).hexdigest()
        return cls(digest, function)  # which keeps its id in use


def _state_of(metric: Metric | None) -> bytes | None:
    """What a metric's function holds and names, such as its closure; None if that is unknown.

    A function can also read what no pickle shows, such as a file, so only one with a key counts.
    """
    if metric is None or (function := getattr(metric, "function", None)) is None:
        return b""
    if not metric.resumable:
        return None
    try:
        named = inspect.getclosurevars(function)[:2] if inspect.isroutine(function) else ()
        state: bytes = cloudpickle.dumps((function, named))
    except (TypeError, ValueError, pickle.PicklingError):
        return None
    return state


@dataclass(frozen=True, eq=False)
class _Remembered:
    """Distances between sets with these digests: all, or each row's nearest by ``index``."""

    settings: _MeasureKey
    rows: pd.Index
    columns: pd.Index
    distances: Array
    index: Array | None = None

    @property
    def nbytes(self) -> int:
        digests = 100 * (len(self.rows) + len(self.columns))
        return digests + self.distances.nbytes * (1 if self.index is None else 2)


_records: list[_Remembered] = []
_lock = threading.Lock()


def forget() -> None:
    """Free the distances that the estimators remember, up to 2 GiB or an eighth of the memory.

    Examples
    --------
    >>> forget()
    """
    with _lock:
        _records.clear()


def distances(sets: Collection, others: Collection, measure: Measure, progress: bool) -> Array:
    """The matrix of distances. Only the pairs that have not been met before are solved."""
    settings, rows = _MeasureKey.of(others, measure), _DistinctSets(sets)
    columns = rows if others is sets else _DistinctSets(others)
    matrix = _KnownDistances(rows.digests, columns.digests, measure.symmetric)
    for record in _recall(settings):
        if record.index is None and matrix.enter(record):
            _keep(record)
    while (gap := matrix.next_gap()) is not None:
        ours, theirs = gap
        sides = rows.pick(ours), None if theirs is None else columns.pick(theirs)
        solved = pairwise_now(*sides, measure, progress=progress).distance.values
        digests = rows.digests[ours]
        record = _Remembered(
            settings, digests, digests if theirs is None else columns.digests[theirs], solved
        )
        is_whole = digests.equals(rows.digests) and record.columns.equals(columns.digests)
        if not _keep(record) and is_whole:
            return _with_repeats(solved, rows, columns)
        matrix.enter(record)
    return _with_repeats(matrix.values, rows, columns)


def neighbors(
    sets: Collection, others: Collection, k: int, measure: Measure, progress: bool
) -> tuple[Array, Array]:
    """The distances and indices of each set's ``k`` nearest, by a search that is not repeated."""
    settings = _MeasureKey.of(others, measure)
    rows, columns = pd.Index(sets.source.digests()), pd.Index(others.source.digests())
    for record in _recall(settings):
        deep_enough = record.index is not None and record.index.shape[1] >= k
        if deep_enough and record.rows.equals(rows) and record.columns.equals(columns):
            break
    else:
        depth = min(max(2 * k, _FEWEST_NEIGHBORS), len(others))
        near = nearest_now(sets, others, depth, measure, progress=progress)
        record = _Remembered(settings, rows, columns, near.distance.values, near["index"].values)
    _keep(record)
    assert record.index is not None
    return record.distances[:, :k].copy(), record.index[:, :k].copy()


class _DistinctSets:
    """The ``digests`` of a collection's distinct sets, and each set's place among them."""

    def __init__(self, sets: Collection) -> None:
        self.places, digests = pd.factorize(sets.source.digests().astype(object))
        self.digests, self._sets = pd.Index(digests, dtype=object), sets

    def pick(self, chosen: Array) -> Collection:
        """The distinct sets in a mask."""
        return self._sets[np.unique(self.places, return_index=True)[1][chosen]]


class _KnownDistances:
    """The distances between distinct sets, as they become known."""

    def __init__(self, rows: pd.Index, columns: pd.Index, symmetric: bool) -> None:
        self._rows, self._columns, self._symmetric = rows, columns, symmetric
        self.values = np.empty((len(rows), len(columns)))
        self._known = np.zeros(self.values.shape, bool)

    def enter(self, record: _Remembered) -> bool:
        """Copy the cells that a record has, and say whether there were any."""
        used = self._copy(record.distances, record.rows, record.columns)
        if self._symmetric and record.rows is not record.columns:
            used |= self._copy(record.distances.T, record.columns, record.rows)
        return used

    def next_gap(self) -> tuple[Array, Array | None] | None:
        """Masks of the first incomplete row and all rows like it, and of the columns they lack.

        Where some of those rows lack each other, it is they and None: one triangle will do.
        """
        if (complete := self._known.all(axis=1)).all():
            return None
        has = self._known[complete.argmin()]
        alike = (self._known == has).all(axis=1)
        shared = alike & self._rows.isin(self._columns[~has])
        return (shared, None) if shared.any() else (alike, ~has)

    def _copy(self, values: Array, rows: pd.Index, columns: pd.Index) -> bool:
        i = self._rows.get_indexer(rows)
        if (i < 0).all() or ((j := self._columns.get_indexer(columns)) < 0).all():
            return False
        shared_rows, shared_columns = np.flatnonzero(i >= 0), np.flatnonzero(j >= 0)
        for band in np.array_split(shared_rows, values.nbytes // _FEW_BYTES + 1):
            cells = i[band, None], j[shared_columns]
            self.values[cells], self._known[cells] = values[band[:, None], shared_columns], True
        return True


def _with_repeats(matrix: Array, rows: _DistinctSets, columns: _DistinctSets) -> Array:
    has_repeats = matrix.shape != (len(rows.places), len(columns.places))
    return matrix[np.ix_(rows.places, columns.places)] if has_repeats else matrix


def _recall(settings: _MeasureKey) -> list[_Remembered]:
    with _lock:
        return [record for record in _records if record.settings.digest == settings.digest]


def _keep(record: _Remembered) -> bool:
    """Remember a record as the one used last, unless it is too large or cannot be recognised."""
    with _lock:
        if record in _records:
            _records.remove(record)
        elif record.settings.digest and _fits(record.nbytes):
            while len(_records) >= _MOST_RECORDS or not _fits(
                sum(each.nbytes for each in (*_records, record))
            ):
                del _records[0]
        else:
            return False
        _records.append(record)
        return True


def _fits(nbytes: int) -> bool:
    return nbytes <= _MOST_BYTES and (nbytes <= _FEW_BYTES or nbytes <= _share_of_memory())


@cache
def _share_of_memory() -> float:
    from distributed.system import memory_limit  # slow to import; it knows a batch job's limits

    return _MOST_OF_MEMORY * memory_limit()
