"""What a cytometrist does first: the methods of `Collection` that choose, gate, scale and pool."""

import math
import numbers
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from dasksim.collection.conditions import parse_condition
from dasksim.collection.naming import as_labels, as_names
from dasksim.collection.regrouping import Filtered, Pooled
from dasksim.collection.views import Transformed, reordered
from dasksim.core.block import Array, Block, counted
from dasksim.core.names import as_columns, column_list, listed, match
from dasksim.core.preprocessing import Panel, Step
from dasksim.errors import InputError

if TYPE_CHECKING:
    from dasksim.collection.core import Collection

Cofactors = float | Mapping[str, float | None]
_REQUIRED: Any = ...


def select_columns(sets: "Collection", columns: Iterable[Any]) -> "Collection":
    """Keep some coordinates, in the order given, lazily.

    Parameters
    ----------
    columns : sequence of str
        Markers or column names; positions, if the columns have no names.

    Examples
    --------
    >>> import dasksim
    >>> sets = dasksim.from_arrays([[[1, 2, 3]]], columns=["CD3", "CD4", "CD8"])
    >>> sets.select_columns(["cd8", "CD3"])[0].points
    array([[3, 1]])
    """
    if not (places := find_columns(sets, column_list(columns))):
        raise InputError("columns is empty: name at least one")
    names = _names(sets)
    step = Step(
        "select_columns", {"columns": [*as_columns([names[p] for p in places], len(places))]}
    )
    chosen = sets._derived(step, reordered(sets.source, places))
    return replace(chosen, _columns=Panel.of(sets).taken(places).columns)


def arcsinh(
    sets: "Collection", cofactor: Cofactors, *, default: float | None = _REQUIRED
) -> "Collection":
    """Replace each value x by arcsinh(x / cofactor), lazily.

    Parameters
    ----------
    cofactor : float, or dict from markers or column names to floats
        Often 5 for mass cytometry and 150 for flow. None leaves a column as it is.
    default : float or None
        For the columns that a dict does not name. Without it, the dict must name them all.

    Examples
    --------
    >>> import dasksim
    >>> sets = dasksim.from_arrays([[[900, 150, 500]]], columns=["FSC-A", "CD3", "CD4"])
    >>> sets.arcsinh({"FSC-A": None, "CD4": 500}, default=150)[0].points.round(2).tolist()
    [[900.0, 0.88, 0.88]]
    """
    each = cofactors_of(sets, cofactor, default)
    uniform = len(set(each)) == 1 and each[0] is not None
    recorded = each[0] if uniform else dict(zip(_names(sets), each, strict=True))
    meta = {**sets.source.meta, "points": np.empty((0, sets.dims))}
    scaled = Transformed(sets.source, partial(_arcsinh, each), meta, f"arcsinh-{each}")
    return sets._derived(Step("arcsinh", {"cofactor": recorded}), scaled)


def where(sets: "Collection", condition: str, *, drop_empty: bool = False) -> "Collection":
    """Keep the points that meet a condition. They are counted at once, and stay lazy.

    Parameters
    ----------
    condition : str
        Comparisons of markers or columns with numbers or each other, joined by ``and``, ``or``,
        ``not`` and brackets. A name with brackets, or that is a number, goes in quotes.
    drop_empty : bool
        Leave out the sets that keep no point. Otherwise they are an error.

    Examples
    --------
    >>> import dasksim
    >>> sets = dasksim.from_arrays([[[1, 5], [2, 6], [3, 9]]], columns=["CD3", "FSC-A"])
    >>> sets.where("CD3 > 1 and 5 <= FSC-A < 8")[0].points
    array([[2, 6]])
    """
    parsed = parse_condition(condition)
    places = {name: find_columns(sets, [name])[0] for name in parsed.names}
    kept = Filtered(sets.source, partial(parsed.holds, places), repr((parsed, places)))
    settings = {"condition": condition.strip(), **({"drop_empty": True} if drop_empty else {})}
    found = sets._derived(Step("where", settings), kept)
    if kept.massive.all():
        return found
    if drop_empty and kept.massive.any():
        return found[kept.massive]
    empty = sets.names[~kept.massive].tolist()
    advice = "; drop_empty=True (--drop-empty) leaves them out" * bool(kept.massive.any())
    raise InputError(
        f"no point{' with weight' * kept.weighted} meets {condition!r:.200} in "
        f"{counted(len(empty), 'set')}: {listed(empty, 5)}{advice}"
    )


def pool(sets: "Collection", by: str) -> "Collection":
    """Join the sets that share a value of a label, lazily, into one that is named by it.

    Every point keeps its weight, so a larger set counts for more. Pools come in the order of
    their first sets, and keep the labels that are constant within each.

    Examples
    --------
    >>> import dasksim
    >>> tubes = dasksim.from_arrays([[1, 2], [3], [4]], labels={"donor": ["bo", "ann", "bo"]})
    >>> donors = tubes.pool("donor")
    >>> donors.names.tolist(), donors.counts.tolist()
    (['bo', 'ann'], [3, 1])
    """
    keys = list(sets.labels)
    advice = ". Labels come from sheet= (--sheet), labels= (--labels) or with_labels"
    key = keys[match([by], keys, "the collection", "label", advice=advice)[0]]
    values = sets.labels[key]
    if blank := [n for n, v in zip(sets.names, values.tolist(), strict=True) if v == "" or v != v]:
        raise InputError(f"the label {key!r} is missing for {listed(blank, 5)}, which no pool fits")
    _, firsts, codes = np.unique(values, return_index=True, return_inverse=True)
    firsts, pools = np.sort(firsts), np.argsort(np.argsort(firsts))[codes]
    labels = {
        label: column[firsts]
        for label, column in sets.labels.items()
        if np.array_equal(column, column[firsts][pools], equal_nan=column.dtype.kind == "f")
    }
    joined = Pooled(sets.source, pools, as_names(values[firsts], len(firsts)))
    pooled = sets._derived(Step("pool", {"by": key}), joined)
    return replace(pooled, labels=as_labels(labels, len(firsts)), named=True)


def find_columns(sets: "Collection", names: Iterable[Any]) -> list[int]:
    """The position of each marker or column."""
    return match(names, _names(sets), "the collection", aliases=sets.markers or ())


def cofactors_of(
    sets: "Collection", cofactor: Cofactors, default: float | None = _REQUIRED
) -> list[float | None]:
    """The arguments of `arcsinh` as a cofactor for each column."""
    if not hasattr(cofactor, "items"):
        return [_checked(cofactor)] * sets.dims
    given = dict(cofactor.items())
    places = find_columns(sets, given)
    if len(set(places)) < len(places):
        raise InputError(f"two of the cofactors are for one column: {listed(list(given))}")
    named = dict(zip(places, given.values(), strict=True))
    each = [named.get(place, default) for place in range(sets.dims)]
    if left := [name for name, one in zip(_names(sets), each, strict=True) if one is _REQUIRED]:
        raise InputError(
            f"no cofactor is given for {listed(left, 8)}; give one for the rest, as in "
            "default=150 (--arcsinh 150,...), or None (none) to leave them as they are"
        )
    return [None if one is None else _checked(one) for one in each]


def _checked(cofactor: Any) -> float:
    is_number = isinstance(cofactor, numbers.Real) and not isinstance(cofactor, bool)
    if not is_number or not 0 < cofactor < math.inf:
        raise InputError(f"a cofactor must be a positive number, not {cofactor!r:.60}")
    return int(cofactor) if cofactor == int(cofactor) < 2**53 else float(cofactor)


def _names(sets: "Collection") -> tuple[str, ...]:
    return sets.columns or tuple(str(column) for column in range(sets.dims))


def _arcsinh(cofactors: list[float | None], block: Block) -> Block:
    with np.errstate(over="ignore"):
        points: Array = block.floats() / np.array([each or 1 for each in cofactors], np.float64)
    linear = [column for column, each in enumerate(cofactors) if each is None]
    unchanged = points[:, linear]
    np.arcsinh(points, out=points)
    points[:, linear] = unchanged
    if not np.isfinite(points).all():
        raise InputError("a value divided by its cofactor is past the range of float64")
    return block.with_points(points)
