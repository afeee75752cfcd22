"""The collection: named, labelled point sets that are read only when needed."""

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import pairwise, starmap
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np

from dasksim.collection import cytometry, display
from dasksim.collection.fits import Fit
from dasksim.collection.naming import added_labels, as_labels
from dasksim.collection.normalizing import Normalized, normalized
from dasksim.collection.preprocessing import from_record, prepared_like
from dasksim.collection.stored import StoredSource, open_sets
from dasksim.collection.storing import save
from dasksim.collection.transforms import Mapped, Subsample
from dasksim.collection.views import Selection, reordered
from dasksim.core.arrays import MaybeLazy, equal_weights, read_only
from dasksim.core.block import Array, Fields, counted, take_fields
from dasksim.core.names import Columns, as_columns, column_list, match
from dasksim.core.pointset import BaseCollection, PointSet
from dasksim.core.preprocessing import (
    UNKNOWN,
    Panel,
    Preprocessing,
    Step,
    comparable_order,
    markers_of,
)
from dasksim.core.ranges import runs
from dasksim.core.source import Source, field_dims
from dasksim.errors import InputError
from dasksim.io.stores.location import Location, locate

if TYPE_CHECKING:
    import xarray


@dataclass(frozen=True, eq=False, repr=False)
class Collection(BaseCollection):
    """Point sets of one dimension and any sizes, with names and labels.

    Make one with `from_arrays`, `from_ragged`, `from_images`, `from_dataframe`,
    `from_anndata`, `read` or `open_zarr`. An integer index gives a `PointSet`; a slice, a list or
    a mask gives a collection.

    Attributes
    ----------
    names : (k,) array
    counts : (k,) array, the number of points in each set
    labels : dict of (k,) arrays
    columns : the coordinates' names, or None
    markers : the marker of each channel, or None
    preprocessing : the record of the transforms, which a store keeps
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
    _columns: Columns | Callable[[], Columns] = None
    reduction: Mapping[str, Any] | None = None
    location: Location | None = None
    #: False if the names are only positions, which an append continues.
    named: bool = True
    preprocessing: Preprocessing = UNKNOWN

    select_columns = cytometry.select_columns
    arcsinh = cytometry.arcsinh
    where = cytometry.where
    pool = cytometry.pool
    prepared_like = prepared_like

    def __post_init__(self) -> None:
        for array in (self.names, self.counts, *self.labels.values()):
            array.flags.writeable = False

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
    def columns(self) -> Columns:
        """The coordinates' names, or None."""
        return self._columns() if callable(self._columns) else self._columns

    @property
    def markers(self) -> Columns:
        """The marker that each coordinate measures, or ""; None if none is known."""
        return markers_of(self)

    @property
    def points(self) -> MaybeLazy:
        """All points as an (N, d) Dask array. A chunk is whole sets, or part of one large set."""
        return read_only(self._arrays["points"])

    @property
    def weights(self) -> MaybeLazy:
        """All weights as they were given, as an (N,) Dask array; ones if there were none."""
        weighted = self.source.weighted
        return read_only(self._arrays["weights"]) if weighted else equal_weights(self.points)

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
            fields = self.source.fields(self._position(operator.index(key)))
            return PointSet.trusted(fields, self.columns, self)
        indices = self._positions(key)
        labels = {label: values[indices] for label, values in self.labels.items()}
        source = Selection(self.source, indices)
        return replace(self, source=source, labels=labels, location=None, named=True)

    def __iter__(self) -> Iterator[PointSet]:
        source, columns = self.source, self.columns
        for sets in runs(source.offsets, source.piece_rows, 0, len(self)):
            if len(sets) == 1:
                yield self[sets.start]
                continue
            block = source.block(np.arange(sets.start, sets.stop))  # one read serves many sets
            fields = {field: read_only(array) for field, array in block.fields.items()}
            for rows in starmap(slice, pairwise(block.offsets.tolist())):
                yield PointSet.trusted(take_fields(fields, rows), columns, self)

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
        try:
            positions = [self._index[name] for name in wanted]
        except KeyError:
            positions = match(wanted, self.names.tolist(), "the collection", "set")
        return self[positions[0]] if single else self[positions]

    def with_labels(self, labels: Any) -> "Collection":
        """The same sets with further labels, which replace any of the same name.

        Parameters
        ----------
        labels : dict of (k,) sequences, or a DataFrame indexed by the sets' names
            A frame, Series or dict is matched by the names of the sets or of their files. Its
            rows may be in any order, and those of other sets are ignored.

        Examples
        --------
        >>> import dasksim, pandas as pd
        >>> sheet = pd.DataFrame({"dose": [5, 9, 1]}, index=["b", "a", "c"])
        >>> dasksim.from_arrays({"a": [1], "b": [2]}).with_labels(sheet).labels["dose"]
        array([9, 5])
        """
        merged = {**self.labels, **added_labels(labels, self.names)}
        return replace(self, labels=as_labels(merged, len(self)))

    def map(
        self, function: Callable[[Array], Any], *, columns: Iterable[str] | None = None
    ) -> "Collection":
        """Transform each set's points, lazily.

        Parameters
        ----------
        function : callable
            From one set's (n, d) float64 points to (n, d') points. It may run more than once for
            a set, so it must give the same answer each time. Weights are kept.
        columns : sequence of str, optional
            Names for the new coordinates. By default each is named after the old one that it
            comes from, if calls on made-up points show which that is.

        Examples
        --------
        >>> import dasksim
        >>> dasksim.from_arrays([[1, 3], [10]]).map(lambda x: x - x.mean(axis=0))[0].points
        array([[-1.],
               [ 1.]])
        """
        if not callable(function):
            raise InputError(f"map needs a function of an (n, d) array, not {function!r:.60}")
        names = None if columns is None else column_list(columns)
        source = Mapped(self.source, function, len(names) if names else None)
        found = partial(source.columns, self._columns) if self._columns else None
        given = found if names is None else as_columns(names, source.dims)
        mapped = self._derived(Step("map", {}), source)
        known = mapped.preprocessing if names is None else replace(mapped.preprocessing, markers={})
        return replace(mapped, _columns=given, preprocessing=known)

    def subsample(self, n: int | Literal["smallest"], *, seed: int = 0) -> "Collection":
        """At most ``n`` points of each set, drawn lazily, uniformly and without replacement.

        Points keep their weights. A set's sample does not depend on its place in the collection.
        ``"smallest"`` brings all sets to the smallest one's count, and so to one sampling floor.

        Examples
        --------
        >>> import dasksim
        >>> dasksim.from_arrays([range(1000), range(3)]).subsample(10).counts
        array([10,  3])
        >>> dasksim.from_arrays([range(1000), range(3)]).subsample("smallest").counts
        array([3, 3])
        """
        if equal := (isinstance(n, str) and n == "smallest"):
            n = int(self.counts.min()) if len(self) else 1
        for name, value, least in (("n", n, 1), ("seed", seed, 0)):
            if not isinstance(value, int | np.integer) or isinstance(value, bool) or value < least:
                raise InputError(f"{name} must be a whole number from {least} up, not {value!r}")
        size = min(int(n), int(self.counts.max(initial=1)))
        step = Step("subsample", {"n": int(n), "seed": int(seed)})
        return self._derived(step, Subsample(self.source, size, int(seed), by_name=equal))

    def normalize(self, method: str, *, scope: str = "collection") -> "Collection":
        """Put each coordinate on a common scale, lazily.

        Parameters
        ----------
        method : {"linear", "mean-variance", "rank"}
            Onto [0, 1] by the range; to mean 0 and variance 1; or onto [0, 1] by rank, with
            ties averaged. Each point of positive weight counts once.
        scope : {"collection", "set"}
            One rule for all the sets, which keeps their positions relative to each other and
            is fitted on first use; or one rule a set.

        Examples
        --------
        >>> import dasksim
        >>> dasksim.from_arrays([[1, 10], [1000]]).normalize("rank").points.compute().ravel()
        array([0. , 0.5, 1. ])
        """
        source = normalized(self.source, method, scope)
        fit = Fit(source) if isinstance(source, Normalized) else None
        return self._derived(Step("normalize", {"method": method, "scope": scope}, fit), source)

    def to_zarr(
        self,
        store: Any,
        *,
        overwrite: bool = False,
        append: bool = False,
        storage_options: Mapping[str, Any] | None = None,
    ) -> "Collection":
        """Stream the sets into a checksummed Zarr store, and return the stored collection.

        If the write is interrupted, whatever the store held before is intact. Files that
        dasksim did not write are never replaced or deleted.

        Parameters
        ----------
        store : path, URL or Zarr store
        overwrite : bool
            Replace a stored collection, even the one that these sets come from.
        append : bool
            Add to a stored collection, or start one. Columns are aligned by marker or name, and
            sets without names continue the numbering. The sets must have had the store's
            transforms: see `prepared_like`.
        storage_options : dict, optional
            For a URL: what its fsspec file system needs.

        Examples
        --------
        >>> import dasksim, zarr
        >>> store = zarr.storage.MemoryStore()
        >>> _ = dasksim.from_arrays([[1, 2], [3]]).to_zarr(store)
        >>> dasksim.from_arrays([[4]]).to_zarr(store, append=True).names
        array([0, 1, 2])
        """
        location = locate(store, storage_options)
        return _stored(save(self, location, overwrite=overwrite, append=append))

    def to_xarray(self) -> "xarray.Dataset":
        """The sets as a lazy CF contiguous ragged array, laid out as in a store.

        Examples
        --------
        >>> import dasksim
        >>> dict(dasksim.from_arrays([[1, 2], [3]]).to_xarray().sizes)
        {'point': 3, 'coordinate': 1, 'set': 2}
        """
        import xarray

        fields = {
            key: (field_dims(key, each), read_only(each)) for key, each in self._arrays.items()
        }
        counts = ("set", self.counts, {"sample_dimension": "point"})
        coords: dict[str, Any] = {key: ("set", values) for key, values in self.labels.items()}
        if self.columns:
            coords["coordinate"] = list(self.columns)
        return xarray.Dataset({**fields, "counts": counts}, {"set": self.names, **coords})

    def __repr__(self) -> str:
        return display.as_text(self)

    def _repr_html_(self) -> str:
        return display.as_html(self)

    @cached_property
    def _index(self) -> dict[Any, int]:
        return {name: position for position, name in enumerate(self.names.tolist())}

    def _derived(self, step: Step, source: Source) -> "Collection":
        if self.reduction is not None:
            raise InputError(
                f"cannot {step.name} a hyperclustered collection: its summaries would no longer "
                f"bound the original sets; {step.name} first, then hypercluster"
            )
        known = self.preprocessing
        # Only the first step asks for the coordinates: after a map, that would read a set.
        known = replace(known, steps=(*known.steps, step), origin=known.origin or Panel.of(self))
        return replace(self, source=source, location=None, preprocessing=known)

    def _position(self, index: int) -> int:
        if not -len(self) <= index < len(self):
            raise IndexError(f"there is no set at position {index} of {counted(len(self), 'set')}")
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
                raise IndexError(f"a mask of length {len(indices)} for {counted(len(self), 'set')}")
            return np.flatnonzero(indices)
        if indices.size:
            self._position(int(indices.min())), self._position(int(indices.max()))
        return indices.astype(np.int64) % max(len(self), 1)


def open_zarr(store: Any, *, storage_options: Mapping[str, Any] | None = None) -> Collection:
    """Open a stored collection. Points are read, and checked, only when they are needed.

    Parameters
    ----------
    store : path, URL or Zarr store
    storage_options : dict, optional
        For a URL: what its fsspec file system needs, such as an endpoint.

    Examples
    --------
    >>> import dasksim, zarr
    >>> store = zarr.storage.MemoryStore()
    >>> _ = dasksim.from_arrays([[1, 2], [3]]).to_zarr(store)
    >>> open_zarr(store).counts
    array([2, 1])
    """
    return _stored(open_sets(locate(store, storage_options)))


def align(
    sets: Collection,
    others: Collection,
    titles: tuple[str, str] = ("the first collection", "the second collection"),
) -> Collection:
    """``others`` with the coordinates of ``sets``, by marker or name; both treated alike."""
    order = comparable_order(others, sets, (titles[1], titles[0]))
    if order is None:
        return others
    moved = replace(others, source=reordered(others.source, order), location=None)
    return replace(moved, _columns=sets.columns, preprocessing=sets.preprocessing)


def _stored(source: StoredSource) -> Collection:
    _, labels, columns, reduction, record = source.catalog
    return Collection(
        source, labels, columns, reduction, source.location, True, from_record(record)
    )
