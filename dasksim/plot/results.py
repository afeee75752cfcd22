"""Pictures of a matrix of distances."""

from typing import Any, Literal

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from scipy.linalg import eigh
from scipy.sparse.linalg import eigsh

from dasksim.core.block import Array
from dasksim.errors import InputError
from dasksim.plot.style import BLUE, add_legend, axes_or_new, plain
from dasksim.plot.table import Table, loaded
from dasksim.plot.tree import Tree

_MOST_NAMES = 40  # that can be read along an axis
_MOST_CLASSES = 20  # that colours can tell apart
_MOST_BRANCHES = 500  # of a dendrogram that is worth drawing
_MOST_LEAVES, _LEAF_INCHES = 400, 0.16  # that are named, and the room for each
_MARKERS = "os"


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
        What `dasksim.pairwise` returned, or one of its variables. It is computed if it is lazy.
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
    table = Table.of(result, by)
    tree = None
    if (order == "dendrogram" or (order == "auto" and table.is_self)) and len(table.values) > 1:
        tree = Tree.of(table, "average")
    orders = [
        _grouped(np.arange(count) if tree is None else tree.leaves, labels)
        for count, labels in zip(table.values.shape, table.labels, strict=True)
    ]

    ax = axes_or_new(ax)
    low, high = table.color_range()
    image = ax.imshow(table.values[np.ix_(*orders)], cmap="magma", vmin=low, vmax=high)
    ax.set_aspect("equal" if table.is_self else "auto")
    extend = "min" if low and not table.values.all() else "neither"
    ax.figure.colorbar(image, ax.inset_axes((1.03, 0, 0.04, 1)), label=table.title, extend=extend)
    sides = zip((ax.yaxis, ax.xaxis), table.names, table.labels, orders, strict=True)
    for axis, names, labels, places in sides:
        _mark(ax, axis, names[places], None if labels is None else labels[places])
    if tree is not None and by is None and len(tree.leaves) <= _MOST_BRANCHES:
        tree.draw_above(ax)
    return ax


def dendrogram(
    result: Any,
    *,
    by: Any = None,
    method: Literal["average", "complete", "single"] = "average",
    ax: Axes | None = None,
) -> Axes:
    """Draw the hierarchical clustering of the sets, with a name on each of up to 400 leaves.

    Parameters
    ----------
    result, by
        As for `embedding`. The leaves are coloured by the label.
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
    table = Table.of(result, by)
    tree = Tree.of(table, method)
    names = plain(table.names[1][tree.leaves]) if len(tree.leaves) <= _MOST_LEAVES else []

    ax = axes_or_new(ax, height=1 + _LEAF_INCHES * len(names))
    tree.draw_across(ax)
    ax.set_yticks(range(len(names)), names)
    ax.set_xlabel(f"{table.title} ({method} linkage)")
    if table.labels[0] is not None:
        tips = np.c_[np.zeros(len(tree.leaves)), np.arange(len(tree.leaves))]
        _scatter(ax, tips, table.labels[0][tree.leaves], by)
    return ax


def embedding(result: Any, *, by: Any = None, ax: Axes | None = None) -> Axes:
    """Draw a map in which each point is a whole set, by classical multidimensional scaling.

    The map is approximate. Each axis says what share of the squared distances it accounts for.

    Parameters
    ----------
    result, by
        As for `matrix`, but only a self-comparison. The sets are coloured by the label.
    ax : Axes, optional

    Examples
    --------
    >>> embedding([[0, 3, 4], [3, 0, 5], [4, 5, 0]], by=["x", "x", "y"]).get_xlabel()
    'MDS 1 (78%)'
    """
    table = Table.of(result, by)
    places, shares = _scale(table.symmetric("a map"))

    ax = axes_or_new(ax)
    _scatter(ax, places, table.labels[0], by)
    if len(places) <= _MOST_NAMES:
        for name, place in zip(plain(table.names[0]), places, strict=True):
            ax.annotate(name, place, xytext=(4, 4), textcoords="offset points", fontsize="small")
    ax.set(xlabel=f"MDS 1 ({shares[0]:.0%})", ylabel=f"MDS 2 ({shares[1]:.0%})")
    ax.set_aspect("equal", adjustable="datalim")
    return ax


def overview(result: Any, *, by: Any = None) -> Figure:
    """A new figure with the `matrix` of a self-comparison beside its `embedding`.

    Examples
    --------
    >>> len(overview([[0, 3, 4], [3, 0, 5], [4, 5, 0]]).axes)
    2
    """
    distances = loaded(result)
    figure, (left, right) = plt.subplots(1, 2, figsize=(11.5, 4.8), layout="constrained")
    matrix(distances, by=by, ax=left)
    embedding(distances, by=by, ax=right)
    return figure


def _classes(labels: Array) -> tuple[Array, Array]:
    """Each label's place among the distinct ones, and those in order."""
    places, classes = pd.factorize(labels, sort=True, use_na_sentinel=False)
    return places, classes


def _grouped(order: Array, labels: Array | None) -> Array:
    if labels is None:
        return order
    return order[np.argsort(_classes(labels)[0][order], kind="stable")]


def _mark(ax: Axes, axis: Axis, names: Array, labels: Array | None) -> None:
    """Name the groups along an axis, or the sets if they are few."""
    ticks: Array = np.arange(len(names))
    if labels is not None:
        places, names = _classes(labels)
        ends = np.cumsum(np.bincount(places)) - 0.5
        ticks = ends - np.bincount(places) / 2
        for end in ends[:-1] if len(names) <= _MOST_NAMES else ():
            (ax.axhline if axis is ax.yaxis else ax.axvline)(end, color="white", linewidth=0.7)
    texts = plain(names) if len(names) <= _MOST_NAMES else []
    crowded = axis is ax.xaxis and len(texts) * max(map(len, texts), default=0) > 30
    axis.set_ticks(ticks[: len(texts)], texts, rotation=90 * crowded)
    axis.set_tick_params(length=0, labelsize="small" if len(texts) <= 24 else "x-small")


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


def _scatter(ax: Axes, places: Array, labels: Array | None, by: Any) -> None:
    title = by if isinstance(by, str) else ""
    style: dict[str, Any] = {
        "s": np.clip(8000 / len(places), 3, 40),
        "linewidths": 0,
        "alpha": 0.85,
        "zorder": 3,
    }
    x, y = places.T
    if labels is None:
        ax.scatter(x, y, color=BLUE, **style)
        return
    codes, classes = _classes(labels)
    if len(classes) <= _MOST_CLASSES:
        dots = [
            ax.scatter(*places[codes == i].T, color=f"C{i}", marker=_MARKERS[i // 10], **style)
            for i in range(len(classes))
        ]
        add_legend(ax, dots, classes, title)
    elif labels.dtype.kind in "iuf":
        ax.figure.colorbar(ax.scatter(x, y, c=labels, **style), label=plain([title])[0])
    else:  # too many for a legend, but sets of one class still share a colour
        ax.scatter(x, y, c=codes, cmap="turbo", **style)
