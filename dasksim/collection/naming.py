"""Names and labels: one value a set, kept as plain numbers or text."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from dasksim.core.block import Array, counted
from dasksim.core.names import as_spelt, candidates, index_of, is_numbering, keys_of, match, take
from dasksim.errors import InputError

#: The dimensions and variables of collections and results, which a label cannot share.
RESERVED = frozenset(
    {"set", "point", "coordinate", "points", "weights", "counts", "digests", "checksums"}
    | {"other", "neighbor", "index", "name", "distance", "kantorovich", "naive", "lower", "upper"}
)


def as_names(names: Any, count: int) -> Array:
    """Distinct names for ``count`` sets; 0, 1, ... by default."""
    if names is None:
        return _frozen(np.arange(count))
    return distinct(_as_column(names, count, "names"))


def distinct(names: Array) -> Array:
    """Refuse names that cannot tell the sets apart."""
    if names.dtype.kind == "f" and np.isnan(names).any():
        raise InputError(f"the name of the set at position {np.isnan(names).argmax()} is NaN")
    if names.dtype != object and (names[1:] > names[:-1]).all():
        return names
    if len(set(values := names.tolist())) < len(names):
        repeated = [name for name, count in Counter(values).items() if count > 1]
        raise InputError(
            f"duplicate set names: {', '.join(map(repr, repeated[:5]))}"
            f"{', ...' * (len(repeated) > 5)}; each set needs a name of its own"
        )
    return names


def as_labels(labels: Any, count: int) -> dict[str, Array]:
    """A value of each label for each of ``count`` sets, from a mapping or a DataFrame."""
    if labels is None:
        return {}
    labels = _as_mapping(labels)
    keys = list(labels)
    for key in keys:
        if not isinstance(key, str) or not key:
            raise InputError(f"a label's name must be text, not {key!r}")
        if key in RESERVED or (key.startswith("other_") and key[len("other_") :] in keys):
            raise InputError(
                f"the label {key!r} would clash with a name that results use; call it "
                f"something else, such as 'set_{key}'"
            )
    return {key: _as_column(labels[key], count, f"values of the label {key!r}") for key in keys}


def labels_for(labels: Any, names: Array, *, named: bool = True) -> dict[str, Array]:
    """`as_labels`, with whatever carries names matched to the sets' ``names``."""
    if labels is None:
        return {}
    if getattr(labels, "ndim", None) == 2 and index_of(labels) is not None:
        _refuse_named_rows(labels, names)
        labels = for_each_set(labels, names, "the table of labels", named=named)
    else:
        labels = {
            key: for_each_set(values, names, f"the label {key!r}", named=named)
            for key, values in _as_mapping(labels).items()
        }
    return as_labels(labels, len(names))


def added_labels(labels: Any, names: Array) -> dict[str, Array]:
    """`labels_for` sets that exist already, for which a DataFrame's index is always names."""
    if not (hasattr(labels, "iloc") and labels.ndim == 2):
        return labels_for(labels, names)
    advice = "; make the sets' names its index, with set_index"
    rows = match(names.tolist(), labels.index.tolist(), "the table of labels", "set", advice=advice)
    return as_labels(labels.iloc[rows], len(names))


def for_each_set(
    values: Any, names: Array, owner: str, *, named: bool = True, loosely: bool = True
) -> Any:
    """``values`` in the order of the sets: by name, unless one side has only positions.

    Sets that are not ``named`` are called by their positions, and so may be the rows of a frame.
    """
    if (keys := keys_of(values)) is None:
        return values
    wanted, advice = names.tolist(), ""
    if not isinstance(values, Mapping) and len(keys) == len(wanted):
        advice = "; to go by position, pass a list or an array"
        numbered = _is_row_numbers(index_of(values))
        if not numbered and (places := as_spelt(wanted, keys)) is not None:
            return take(values, places)
        found = candidates(wanted, keys, loosely=loosely)
        if not all(found):
            if not named or (numbered and (is_numbering(keys) or not any(found))):
                return values
        elif numbered and (is_numbering(keys) or not named) and found != sorted(found):
            raise InputError(
                f"{owner} is indexed by numbers that could be the sets' names or mere row numbers, "
                f"and the two orders differ; to go by name, add .rename_axis('set'){advice}"
            )
    return take(values, match(wanted, keys, owner, "set", loosely=loosely, advice=advice))


def by_name(values: Any, names: Any, owner: str) -> tuple[Any, Any, Any]:
    """For one value a set: the values, the names that they bring, and the names to use.

    Given ``names`` put the values in their order if they are the values' own, and else rename.
    """
    keys = keys_of(values)
    if keys is None or (not isinstance(values, Mapping) and _is_row_numbers(index_of(values))):
        return values, names, names
    if names is None:
        return take(values, range(len(keys))), keys, keys
    wanted = _as_column(names, len(keys), "names").tolist()
    found = candidates(wanted, keys, loosely=False)
    if all(places in ([], [position]) for position, places in enumerate(found)):
        return take(values, range(len(keys))), keys, wanted
    return take(values, match(wanted, keys, owner, "set", loosely=False)), wanted, wanted


def _is_row_numbers(index: Any) -> bool:
    return index.name is None and index.dtype.kind in "iu"


def _refuse_named_rows(frame: Any, names: Array) -> None:
    """A sample sheet whose first column names the sets in another order cannot go by position."""
    if frame.shape[1] and names.dtype == object and _is_row_numbers(frame.index):
        found = candidates(names.tolist(), frame.iloc[:, 0].tolist())
        if all(found) and found != [[row] for row in range(len(frame))]:
            raise InputError(
                f"the column {frame.columns[0]!r} of the labels names the sets, in another "
                f"order; match them with labels=frame.set_index({frame.columns[0]!r})"
            )


def _as_mapping(labels: Any) -> Mapping[Any, Any]:
    if isinstance(labels, Mapping):
        return labels
    if hasattr(labels, "columns"):
        return {key: labels[key] for key in labels.columns}
    if index_of(labels) is not None and isinstance(labels.name, str):
        return {labels.name: labels}
    raise InputError('labels must map a name to one value a set, as in labels={"kind": [...]}')


def _as_column(values: Any, count: int, what: str) -> Array:
    """Booleans, int64 or float64 if all the values are such, else an object array of str."""
    if isinstance(values, str | bytes | set | frozenset) or not np.iterable(values):
        raise InputError(f"the {what} must be a sequence with one value a set, not {values!r:.60}")
    items = np.asarray(values) if hasattr(values, "__array__") else np.fromiter(values, object)
    if items.shape != (count,):
        found = " x ".join(map(str, items.shape))
        raise InputError(f"the {what} must be one a set, not {found} for {counted(count, 'set')}")
    if items.dtype.kind in "OU":
        kinds = set(map(type, listed := items.tolist()))
        if kinds == {str} and "".join(listed).isascii():
            return _frozen(items.astype(object))
        if all(issubclass(kind, int | float | np.number | np.bool_) for kind in kinds):
            items = np.array(listed)
    if items.dtype.kind == "b":
        return _frozen(items.copy())
    if items.dtype.kind == "f":
        return _frozen(items.astype(np.float64))
    if items.dtype.kind in "iu" and items.max(initial=0) < 2**63:
        return _frozen(items.astype(np.int64))
    return _frozen(np.fromiter(map(_as_text, items), object, count))


def _as_text(value: Any) -> str:
    """Missing values are empty, and what cannot be UTF-8, as in some file names, is escaped."""
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, str):
        return value.encode(errors="backslashreplace").decode()
    return "" if value is None or str(value) in ("nan", "<NA>", "NaT") else str(value)


def _frozen(array: Array) -> Array:
    array.flags.writeable = False
    return array
