"""Names and labels: one value a set, kept as plain numbers or text."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from dasksim.core.block import Array, counted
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
    if not isinstance(labels, Mapping) and not hasattr(labels, "columns"):
        raise InputError('labels must map a name to one value a set, as in labels={"kind": [...]}')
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


def rows_named(frame: Any, names: Array) -> Any:
    """The row of a DataFrame that each set's name is the index of, compared as text."""
    keys = list(map(_as_text, frame.index))
    positions, tally = {key: row for row, key in enumerate(keys)}, Counter(keys)
    wanted = list(map(str, names.tolist()))
    for name in wanted:
        if tally[name] != 1:
            raise InputError(
                f"the table of labels has {counted(tally[name], 'row')} for set {name!r}, and "
                f"needs one; its rows are named {', '.join(map(repr, keys[:5]))}"
                f"{', ...' * (len(keys) > 5)}"
            )
    return frame.iloc[[positions[name] for name in wanted]]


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
