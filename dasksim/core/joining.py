"""A list of sets as flat arrays."""

from collections.abc import Sequence
from itertools import repeat
from typing import Any

import numpy as np

from dasksim.core.arrays import PLAIN_DTYPES, as_weights, end_to_end, equal_weights
from dasksim.core.block import Array, Fields, take_fields, title
from dasksim.core.names import as_columns, column_list
from dasksim.core.pointset import PointSet, as_pointset
from dasksim.errors import InputError


def join_sets(
    arrays: Sequence[Any], names: Any, weights: Sequence[Any] | None = None, columns: Any = None
) -> tuple[Fields, Array, PointSet]:
    """New, unchecked arrays of all the sets' points; their counts; and the set that leads.

    That is the first that names its coordinates, which all the others are made to follow.
    """
    columns = None if columns is None else column_list(columns)
    if plain := _join_plain(arrays, weights):
        fields, counts = plain
        named = None if columns is None else as_columns(columns, fields["points"].shape[1])
        return fields, counts, PointSet.trusted(take_fields(fields, slice(counts[0])), named)
    sets = list(map(as_pointset, arrays, names, weights or repeat(None), repeat(columns)))
    lead = next((index for index, each in enumerate(sets) if each.columns), 0)
    parts = []
    for each, name in zip(sets, names, strict=True):
        if each.reduction != sets[0].reduction:
            raise InputError(
                f"{title(name)} and {title(names[0])} were not hyperclustered in the same way, "
                "so they cannot share a collection"
            )
        parts.append(each.aligned_to(sets[lead], name, names[lead]).fields)
    if any("weights" in part for part in parts):
        parts = [
            {"points": None, "weights": equal_weights(part["points"])} | part for part in parts
        ]
    fields = {
        field: end_to_end([part[field] for part in parts], "among sets of other dtypes")
        for field in parts[0]
    }
    return fields, np.array(list(map(len, sets))), sets[lead]


def _join_plain(
    arrays: Sequence[Any], weights: Sequence[Any] | None
) -> tuple[Fields, Array] | None:
    """The usual case, with no step a set: NumPy arrays of one dtype whose shapes fit."""
    if {*map(type, arrays), *map(type, weights or ())} != {np.ndarray}:
        return None
    try:
        counts = np.fromiter(map(len, arrays), np.int64, len(arrays))
        points = np.concatenate(arrays, casting="no")
        if points.dtype not in PLAIN_DTYPES or points.ndim > 2 or not points.size:
            return None
        fields = {"points": points.reshape(len(points), -1)}
        if weights is not None:
            if list(map(len, weights)) != counts.tolist():
                return None
            fields["weights"] = as_weights(np.concatenate(weights), len(points), "points")
    except (TypeError, ValueError):
        return None
    return fields, counts
