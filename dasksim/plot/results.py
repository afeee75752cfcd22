"""Pictures of a matrix of distances."""

from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from scipy.linalg import eigh
from scipy.sparse.linalg import eigsh

from dasksim.core.block import Array
from dasksim.errors import InputError
from dasksim.plot.dots import Label, classes_of, scatter
from dasksim.plot.names import name_points
from dasksim.plot.style import axes_or_new, new_figure, plain
from dasksim.plot.table import PlotTable
from dasksim.plot.tree import Linkage
from dasksim.stats import GroupTest

_MOST_NAMES = 60  # that can be read along an axis, or on a map
_MOST_PLACED = 300  # names that are tried on a map, when asked for
_MOST_BRANCHES = 500  # of a dendrogram that is worth drawing
_MOST_LEAVES, _LEAF_INCHES = 400, 0.16  # that are named, and the room for each
_MATRIX_POINTS = 290  # the side of a matrix in a new figure, in typographic points


def matrix(
    result: Any,
    *,
    by: Any = None,
    order: Literal["auto", "dendrogram", "given"] = "auto",
    ax: Axes | None = None,
) -> Axes:
    """Draw the distances as an image, with like sets side by side.

    Parameters
    ----------
    result : Dataset, DataArray, DataFrame or 2-D array
        What `dasksim.pairwise`, `dasksim.stats.corrected` or `dasksim.stats.group_test` returned,
        or one of its variables. It is computed if it is lazy.
    by : str, (sets,) array, or a mapping or Series from names to values, optional
        A label to group the sets by.
    order : {"auto", "dendrogram", "given"}
        The order within each group. "auto" is that of an average-linkage dendrogram for a
        self-comparison, and the given order otherwise.
    ax : Axes, optional

    Examples
    --------
    >>> import dasksim
    >>> sets = dasksim.from_arrays([[0, 1], [7, 9], [0, 2]], names=["a", "b", "c"])
    >>> [name.get_text() for name in matrix(dasksim.pairwise(sets)).get_yticklabels()]
    ['b', 'a', 'c']
    """
    if order not in ("auto", "dendrogram", "given"):
        raise InputError(f"order is {order!r}; choose from 'auto', 'dendrogram' and 'given'")
    table, tree = PlotTable.of(result), None
    labels = table.label(by), table.column_label(by)
    if (order == "dendrogram" or (order == "auto" and table.is_self)) and len(table.values) > 1:
        tree = Linkage.of(table, "average")
    orders = [
        _grouped(np.arange(count) if tree is None else tree.leaves, label)
        for count, label in zip(table.values.shape, labels, strict=True)
    ]

    ax = axes_or_new(ax)
    low, high = table.color_range()
    image = ax.imshow(table.values[np.ix_(*orders)], cmap="magma", vmin=low, vmax=high)
    ax.set_aspect("equal" if table.is_self else "auto")
    extend = "min" if low and low > 0 and not table.values.all() else "neither"
    ax.figure.colorbar(image, ax.inset_axes((1.03, 0, 0.04, 1)), label=table.title, extend=extend)
    sides = zip((ax.yaxis, ax.xaxis), table.names, labels, orders, strict=True)
    for axis, names, label, places in sides:
        groups = None if label is None else label.values[places]
        _mark(ax, axis, names[places], groups, table.is_self)
    if tree is not None and by is None and len(tree.leaves) <= _MOST_BRANCHES:
        tree.draw_above(ax)
    return ax


def dendrogram(
    result: Any,
    *,
    by: Any = None,
    shape: Any = None,
    method: Literal["average", "complete", "single"] = "average",
    ax: Axes | None = None,
) -> Axes:
    """Draw the hierarchical clustering of the sets, with a name on each of up to 400 leaves.

    Parameters
    ----------
    result, by, shape
        As for `embedding`. The labels are shown at the leaves.
    method : {"average", "complete", "single"}
        Whether two clusters join at the mean, greatest or least distance between their sets.
    ax : Axes, optional
        By default, a new figure is made tall enough for the names.

    Examples
    --------
    >>> import dasksim
    >>> sets = dasksim.from_arrays([[0, 1], [7, 9], [0, 2]], names=["a", "b", "c"])
    >>> [name.get_text() for name in dendrogram(dasksim.pairwise(sets)).get_yticklabels()]
    ['b', 'a', 'c']
    """
    table = PlotTable.of(result)
    labels = table.label(by), table.label(shape, "shape")
    tree = Linkage.of(table, method)
    names = plain(table.names[1][tree.leaves]) if len(tree.leaves) <= _MOST_LEAVES else []

    ax = axes_or_new(ax, height=1 + _LEAF_INCHES * len(names))
    tree.draw_across(ax)
    ax.set_yticks(range(len(names)), names)
    ax.set_xlabel(f"{table.title} ({method} linkage)")
    if any(labels):
        tips = np.c_[np.zeros(len(tree.leaves)), np.arange(len(tree.leaves))]
        color, marker = (each and Label(each.title, each.values[tree.leaves]) for each in labels)
        scatter(ax, tips, color, marker)
    return ax


def embedding(
    result: Any,
    *,
    by: Any = None,
    shape: Any = None,
    names: bool | None = None,
    counts: bool | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a map in which each point is a whole set, by classical multidimensional scaling.

    The map is approximate. Each axis says what share of the squared distances it accounts for.

    Parameters
    ----------
    result, by
        As for `matrix`, but only a self-comparison. The sets are coloured by the label.
    shape : optional
        A second label, given in the same way, to show by the markers' shapes.
    names : bool, optional
        Whether to name the sets, wherever there is room. By default, up to 60 sets are named.
    counts : bool, optional
        Whether the markers' areas show the sets' counts. By default they do if those differ
        twofold: on a map of `dasksim.pairwise`, small samples lie apart just for being small.
    ax : Axes, optional

    Examples
    --------
    >>> embedding([[0, 3, 4], [3, 0, 5], [4, 5, 0]], by=["x", "x", "y"]).get_xlabel()
    'MDS 1 (78%)'
    """
    table = PlotTable.of(result)
    labels = table.label(by), table.label(shape, "shape")
    places, shares = _scale(table.symmetric("a map"))
    if names and len(places) > _MOST_PLACED:
        raise InputError(f"a map has room for {_MOST_PLACED:,} names at most, not {len(places):,}")
    if counts is None and "counts" in table.array.coords:
        counts = bool(table.array["counts"].max() >= 2 * table.array["counts"].min())
    sizes = table.label("counts" if counts else None)

    ax = axes_or_new(ax)
    scatter(ax, places, *labels, None if sizes is None else sizes.values)
    ax.margins(0.1)
    under = f" of {table.title}" * ("measure" in table.array.attrs)
    ax.set(xlabel=f"MDS 1 ({shares[0]:.0%}){under}", ylabel=f"MDS 2 ({shares[1]:.0%})")
    ax.set_aspect("equal", adjustable="datalim")
    if isinstance(result, GroupTest):
        outcome = f"p = {result.pvalue:.2g},  R\N{SUPERSCRIPT TWO} = {result.r2:.2f}"
        ax.set_title(f"{plain([result.model])[0]}\n{outcome}", fontsize="medium")
    if names or (names is None and len(places) <= _MOST_NAMES):
        name_points(ax, places, table.names[0])
    return ax


def overview(result: Any, *, by: Any = None, shape: Any = None) -> Figure:
    """A new figure with the `matrix` of a self-comparison beside its `embedding`.

    Examples
    --------
    >>> len(overview([[0, 3, 4], [3, 0, 5], [4, 5, 0]]).axes)
    2
    """
    distances = result if isinstance(result, GroupTest) else PlotTable.of(result).array
    figure = new_figure(13.5, 5.8)
    left, right = figure.subplots(1, 2)
    matrix(distances, by=by, ax=left)
    embedding(distances, by=by, shape=shape, ax=right)
    return figure


def _grouped(order: Array, label: Label | None) -> Array:
    if label is None:
        return order
    return order[np.argsort(classes_of(label.values)[0][order], kind="stable")]


def _mark_groups(ax: Axes, axis: Axis, labels: Array) -> tuple[Array, list[str]]:
    """Rule the groups off along an axis, and return the middle and the name of each."""
    places, names = classes_of(labels)
    if len(names) > _MOST_NAMES:
        return np.empty(0), []
    ends = np.cumsum(np.bincount(places)) - 0.5
    for end in ends[:-1]:
        (ax.axhline if axis is ax.yaxis else ax.axvline)(end, color="white", linewidth=1)
    return ends - np.bincount(places) / 2, plain(names)


def _mark(ax: Axes, axis: Axis, names: Array, labels: Array | None, is_self: bool) -> None:
    """Name the sets along an axis if they are few, and their groups."""
    few, is_across = len(names) <= _MOST_NAMES, axis is ax.xaxis
    ticks, texts = (np.arange(len(names)), plain(names)) if few else (np.empty(0), [])
    if labels is not None:
        groups = _mark_groups(ax, axis, labels)
        if not few:
            ticks, texts = groups
        elif is_across:
            _set_ticks(ax.secondary_xaxis("top").xaxis, *groups, len(names))
        elif not is_self:  # else the groups above are also those of the rows
            texts = [f"{group}: {text}" for group, text in zip(plain(labels), texts, strict=True)]
    _set_ticks(axis, ticks, texts, len(names))


def _set_ticks(axis: Axis, ticks: Array, texts: list[str], cells: int) -> None:
    """Texts as large as the nearest two allow; upright if they would not fit side by side."""
    room = _MATRIX_POINTS / cells * np.diff(ticks).min(initial=cells)
    size = float(np.clip(0.85 * room, 4, 9))
    crowded = axis.axis_name == "x" and 0.65 * size * max(map(len, texts), default=0) > room  # type: ignore[attr-defined]
    axis.set_ticks(ticks, texts, rotation=90 * crowded)
    axis.set_tick_params(length=0, labelsize=size)


def _scale(distances: Array) -> tuple[Array, Array]:
    """The two leading coordinates of classical scaling, and their shares of the whole."""
    count, unit = len(distances), distances.max() or 1
    inner = -0.5 * (distances / unit) ** 2
    inner -= inner.mean(axis=0)
    inner -= inner.mean(axis=1, keepdims=True)
    if not inner.any():
        return np.zeros((count, 2)), np.zeros(2)
    if count < 200:
        values, vectors = eigh(inner, subset_by_index=(count - 2, count - 1))
    else:
        values, vectors = eigsh(inner, 2, which="LA", v0=np.random.default_rng(0).random(count))
    values, vectors = np.maximum(values[::-1], 0), vectors[:, ::-1]
    vectors *= np.sign(vectors[np.abs(vectors).argmax(axis=0), [0, 1]])  # the same on any machine
    # Where no flat space holds the distances, some eigenvalues are negative and lower the trace.
    return unit * vectors * np.sqrt(values), values / max(np.trace(inner), values.sum())
