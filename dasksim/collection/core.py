"""The collection: named, labelled point sets that are read only when needed."""

import operator
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from dasksim.block import Array
from dasksim.collection.views import Selection, reordered
from dasksim.errors import InputError
from dasksim.pointset import Columns, MaybeLazy, PointSet, column_order, equal_weights
from dasksim.source import Fields, Source, fields_of, pointset_of, runs

if TYPE_CHECKING:
    from dasksim.store.location import Location


@dataclass(frozen=True, eq=False, repr=False)
class Collection:
    """Point sets of one dimension and any sizes, with names and labels.

    Make one with `from_arrays`, `from_ragged`, `from_images`, `from_dataframe`, `read` or
    `open_zarr`. An integer index gives a `PointSet`; a slice, a list or a mask gives a collection.

    Attributes
    ----------
    names : (k,) array
    counts : (k,) array, the number of points in each set
    labels : dict of (k,) arrays
    columns : the coordinates' names, or None
    points, weights : Dask arrays of all the sets end to end
    reduction : how the sets were hyperclustered, or None
    location : where the collection is stored, or None

    Examples
    --------
    >>> import dasksim
    >>> sets = dasksim.from_arrays([[1, 2], [3], [4, 5, 6]], names=["a", "b", "c"])
    >>> sets[1:].counts
    array([1, 3])
    >>> sets.sel("c")
    <PointSet: 3 points in 1-D, equal weights>
    """

    source: Source
    labels: Mapping[str, Array] = field(default_factory=dict)
    columns: Columns = None
    reduction: Mapping[str, Any] | None = None
    location: "Location | None" = None
    #: False if the names are only positions, which an append continues.
    named: bool = True

    def __len__(self) -> int:
        return len(self.source)

    @property
    def names(self) -> Array:
        return self.source.names

    @property
    def counts(self) -> Array:
        return self.source.counts

    @property
    def dims(self) -> int:
        """The number of coordinates."""
        return self.source.dims

    @property
    def points(self) -> MaybeLazy:
        """All points as an (N, d) Dask array. A chunk is whole sets, or part of one large set."""
        return self._arrays["points"]

    @property
    def weights(self) -> MaybeLazy:
        """All weights as they were given, as an (N,) Dask array; ones if there were none."""
        return self._arrays["weights"] if self.source.weighted else equal_weights(self.points)

    @cached_property
    def _arrays(self) -> Fields:
        return self.source.arrays()

    @overload
    def __getitem__(self, key: int | np.integer[Any]) -> PointSet: ...
    @overload
    def __getitem__(self, key: slice | list[int] | list[bool] | Array) -> "Collection": ...
    def __getitem__(self, key: Any) -> "PointSet | Collection":
        if isinstance(key, tuple) and len(key) == 2 and key[1] is Ellipsis:
            key = key[0]  # as scikit-learn asks for rows
        if isinstance(key, int | np.integer) and not isinstance(key, bool):
            return self._dress(self.source.pointset(self._position(operator.index(key))))
        indices = self._positions(key)
        labels = {label: values[indices] for label, values in self.labels.items()}
        return Collection(Selection(self.source, indices), labels, self.columns, self.reduction)

    def __iter__(self) -> Iterator[PointSet]:
        source = self.source
        for sets in runs(source.offsets, source.large_rows, 0, len(self)):
            if len(sets) == 1:
                yield self[sets.start]
                continue
            block = source.block(np.arange(sets.start, sets.stop))  # one read serves many sets
            fields = fields_of(block)
            for rows in map(block.span, range(len(block))):
                yield self._dress(pointset_of({key: each[rows] for key, each in fields.items()}))

    def sel(self, names: Any) -> "PointSet | Collection":
        """The set with one name, or the collection of those in a list of names.

        Examples
        --------
        >>> import dasksim
        >>> dasksim.from_arrays([[1], [2], [3]], names=["a", "b", "c"]).sel(["c", "a"]).names
        array(['c', 'a'], dtype=object)
        """
        single = isinstance(names, str) or not np.iterable(names)
        wanted = np.asarray(names).tolist() if hasattr(names, "__array__") else names
        wanted = [wanted] if single else list(wanted)
        if missing := [name for name in wanted if name not in self._index]:
            raise InputError(
                f"no set is named {', '.join(map(repr, missing[:5]))}; the names are "
                f"{', '.join(map(repr, self.names[:8].tolist()))}{', ...' * (len(self) > 8)}"
            )
        positions = [self._index[name] for name in wanted]
        return self[positions[0]] if single else self[positions]

    @cached_property
    def _index(self) -> dict[Any, int]:
        return {name: position for position, name in enumerate(self.names.tolist())}

    def _dress(self, points: PointSet) -> PointSet:
        points.columns, points.reduction = self.columns, self.reduction
        return points

    def _position(self, index: int) -> int:
        if not -len(self) <= index < len(self):
            raise IndexError(f"there is no set at position {index} among {len(self)} sets")
        return index % len(self)

    def _positions(self, key: Any) -> Array:
        if isinstance(key, slice):
            return np.arange(*key.indices(len(self)))
        indices = np.asarray(key)
        if indices.ndim != 1 or (indices.size and indices.dtype.kind not in "biu"):
            raise InputError(
                f"cannot index a collection with {key!r:.60}: use a position, a slice, a list of "
                "positions or a mask, or .sel() for names"
            )
        if indices.dtype.kind == "b":
            if len(indices) != len(self):
                raise IndexError(f"a mask of {len(indices)} values for {len(self)} sets")
            return np.flatnonzero(indices)
        if indices.size:
            self._position(int(indices.min())), self._position(int(indices.max()))
        return indices.astype(np.int64) % max(len(self), 1)


def align(
    sets: Collection,
    others: Collection,
    titles: tuple[str, str] = ("the first collection", "the second collection"),
) -> Collection:
    """``others`` with its coordinates in the order of ``sets``; by name where both have names."""
    order = column_order(others, sets, titles[1], titles[0])
    if order is None:
        return others
    return replace(
        others, source=reordered(others.source, order), columns=sets.columns, location=None
    )
