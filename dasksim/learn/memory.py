"""The distances that this process has solved, found again by the content of the sets.

scikit-learn clones an estimator for every fold and parameter, so no estimator could hold them.
"""

import threading
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dasksim.api.matrix import pairwise_now
from dasksim.api.search import nearest_now
from dasksim.block import Array
from dasksim.collection import Collection
from dasksim.measures import Measure

# Past either limit, what was used longest ago is dropped.
_MOST_BYTES, _MOST_RECORDS = 2**31, 512
# A search finds at least this many neighbours, so that it also serves other values of k.
_FEWEST_NEIGHBORS = 16
_UNKNOWN = -1.0


@dataclass(frozen=True, eq=False)
class _Record:
    """Distances between sets with these digests: all, or each row's nearest by ``index``."""

    settings: str
    rows: pd.Index
    columns: pd.Index
    distances: Array
    index: Array | None = None

    @property
    def nbytes(self) -> int:
        digests = 100 * (len(self.rows) + len(self.columns))
        return digests + self.distances.nbytes * (1 if self.index is None else 2)


_records: list[_Record] = []
_lock = threading.Lock()


def forget() -> None:
    """Free the distances that the estimators remember, which take up to 2 GiB.

    Examples
    --------
    >>> forget()
    """
    with _lock:
        _records.clear()


def distances(sets: Collection, others: Collection, measure: Measure, progress: bool) -> Array:
    """The matrix of distances. Only the pairs that have not been met before are solved."""
    settings = _settings(others, measure)
    row_places, rows, sets = _distinct(sets)
    column_places, columns, others = _distinct(others)
    matrix = np.full((len(rows), len(columns)), _UNKNOWN)

    def enter(record: _Record) -> None:
        used = _copy(record.distances, record.rows, record.columns, matrix, rows, columns)
        if measure.symmetric and record.rows is not record.columns:
            used |= _copy(record.distances.T, record.columns, record.rows, matrix, rows, columns)
        if used:
            _keep(record)

    for record in _recall(settings):
        if record.index is None:
            enter(record)
    while (missing := matrix == _UNKNOWN).any():
        # The next rectangle: the first incomplete row, and all that lack the same columns.
        lacking = missing[missing.any(axis=1).argmax()]
        alike = (missing == lacking).all(axis=1)
        if (shared := alike & rows.isin(columns[lacking])).any():  # one triangle will do
            sides, digests = (sets[shared], None), (rows[shared],) * 2
        else:
            sides, digests = (sets[alike], others[lacking]), (rows[alike], columns[lacking])
        solved = pairwise_now(*sides, measure, progress=progress).distance.values
        enter(_Record(settings, *digests, solved))
    has_repeats = matrix.shape != (len(row_places), len(column_places))
    return matrix[np.ix_(row_places, column_places)] if has_repeats else matrix


def neighbors(
    sets: Collection, others: Collection, k: int, measure: Measure, progress: bool
) -> tuple[Array, Array]:
    """The distances and indices of each set's ``k`` nearest, by a search that is not repeated."""
    settings = _settings(others, measure)
    rows, columns = pd.Index(sets.source.digests()), pd.Index(others.source.digests())
    for record in _recall(settings):
        deep_enough = record.index is not None and record.index.shape[1] >= k
        if deep_enough and record.rows.equals(rows) and record.columns.equals(columns):
            break
    else:
        depth = min(max(2 * k, _FEWEST_NEIGHBORS), len(others))
        near = nearest_now(sets, others, depth, measure, progress=progress)
        record = _Record(settings, rows, columns, near.distance.values, near["index"].values)
    _keep(record)
    assert record.index is not None
    return record.distances[:, :k].copy(), record.index[:, :k].copy()


def _settings(sets: Collection, measure: Measure) -> str:
    return repr((measure.attrs, sets.columns, sets.reduction))


def _distinct(sets: Collection) -> tuple[Array, pd.Index, Collection]:
    """Each set's place among the distinct sets, their digests, and those sets."""
    places, digests = pd.factorize(sets.source.digests().astype(object))
    return places, pd.Index(digests), sets[np.unique(places, return_index=True)[1]]


def _copy(
    known: Array,
    known_rows: pd.Index,
    known_columns: pd.Index,
    matrix: Array,
    rows: pd.Index,
    columns: pd.Index,
) -> bool:
    """Copy the cells that two labelled matrices share, and say whether there were any."""
    i = rows.get_indexer(known_rows)
    if (i < 0).all() or ((j := columns.get_indexer(known_columns)) < 0).all():
        return False
    matrix[np.ix_(i[i >= 0], j[j >= 0])] = known[np.ix_(i >= 0, j >= 0)]
    return True


def _recall(settings: str) -> list[_Record]:
    with _lock:
        return [record for record in _records if record.settings == settings]


def _keep(record: _Record) -> None:
    """Remember a record as the one used last."""
    with _lock:
        if record in _records:
            _records.remove(record)
            _records.append(record)
        elif record.nbytes <= _MOST_BYTES:
            _records.append(record)
            while len(_records) > _MOST_RECORDS or sum(r.nbytes for r in _records) > _MOST_BYTES:
                del _records[0]
