"""Pictures of a matrix of distances."""

from dataclasses import dataclass
from typing import Any, Literal

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from scipy.cluster import hierarchy
from scipy.linalg import eigh
from scipy.sparse.linalg import eigsh
from scipy.spatial.distance import squareform

from dasksim.block import Array
from dasksim.errors import InputError
from dasksim.plot.style import BLUE, add_legend, axes_or_new, plain

MOST_CELLS = 10_000**2
_MOST_NAMES = 40  # that can be read along an axis
_MOST_CLASSES = 20  # that colours can tell apart
_MOST_BRANCHES = 500  # of a dendrogram that is worth drawing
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
    result : Dataset, DataArray or 2-D array
        What `dasksim.pairwise` returned, or one of its variables. It is computed if it is lazy.
    by : str or (sets,) array, optional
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
    table = _Table.of(result, by)
    tree = None
    if (order == "dendrogram" or (order == "auto" and table.is_self)) and len(table.values) > 1:
        tree = hierarchy.linkage(squareform(table.symmetric("a dendrogram")), "average")
    orders = [
        _grouped(np.arange(count) if tree is None else hierarchy.leaves_list(tree), labels)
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
    if tree is not None and by is None and len(tree) <= _MOST_BRANCHES:
        _draw_tree(ax.inset_axes((0, 1.01, 1, 0.16)), tree)
    return ax


def embedding(result: Any, *, by: Any = None, ax: Axes | None = None) -> Axes:
    """Draw a map in which each point is a whole set, by classical multidimensional scaling.

    The map is approximate. Each axis says what share of the squared distances it accounts for.

    Parameters
    ----------
    result : Dataset, DataArray or 2-D array
        A self-comparison, as for `matrix`.
    by : str or (sets,) array, optional
        A label to colour the sets by.
    ax : Axes, optional

    Examples
    --------
    >>> embedding([[0, 3, 4], [3, 0, 5], [4, 5, 0]], by=["x", "x", "y"]).get_xlabel()
    'MDS 1 (78%)'
    """
    table = _Table.of(result, by)
    places, shares = _scale(table.symmetric("a map"))

    ax = axes_or_new(ax)
    _scatter(ax, places, table.labels[0], by if isinstance(by, str) else "")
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
    distances = _loaded(result)
    figure, (left, right) = plt.subplots(1, 2, figsize=(11.5, 4.8), layout="constrained")
    matrix(distances, by=by, ax=left)
    embedding(distances, by=by, ax=right)
    return figure


@dataclass(frozen=True)
class _Table:
    """A matrix in memory, with the names and the chosen label of its rows and of its columns."""

    values: Array
    names: tuple[Array, Array]
    labels: tuple[Array | None, Array | None]
    title: str

    @classmethod
    def of(cls, result: Any, by: Any) -> "_Table":
        array = _loaded(result)
        rows, columns = (array[dim].values for dim in array.dims)
        own: Array | None = None
        other: Array | None = None
        if isinstance(by, str):
            known = [str(name) for name in array.coords if array[name].dims == array.dims[:1]]
            if by not in known:
                raise InputError(f"the sets have no label {by!r}; choose from {', '.join(known)}")
            own = array[by].values
            other = array[f"other_{by}"].values if f"other_{by}" in array.coords else None
        elif by is not None:
            own = np.asarray(by)
            if own.shape != rows.shape:
                raise InputError(f"there are {len(rows)} sets but by has shape {own.shape}")
        if other is None and np.array_equal(rows, columns):
            other = own
        return cls(
            array.values, (rows, columns), (own, other), plain([array.name or "distance"])[0]
        )

    @property
    def is_self(self) -> bool:
        """Whether it looks like sets against themselves; two collections can share names."""
        if not np.array_equal(*self.names):
            return False
        return not self.values.diagonal().any() or np.allclose(self.values, self.values.T)

    def symmetric(self, purpose: str) -> Array:
        """The mean of the two directions, with a zero diagonal."""
        if not self.is_self:
            raise InputError(f"{purpose} needs a collection compared with itself")
        if not np.isfinite(self.values).all():
            raise InputError(f"{purpose} needs every distance, but some are missing")
        values: Array = (self.values + self.values.T) / 2
        np.fill_diagonal(values, 0)
        return values

    def color_range(self) -> tuple[float | None, float | None]:
        """Stop short of the diagonal's zeros, which would use up the colours."""
        shown = self.values[np.isfinite(self.values) & (self.values != 0)]
        if not shown.size or shown.min() == shown.max():
            return None, None
        return max(shown.min() - 0.15 * np.ptp(shown), 0), shown.max()


def _loaded(result: Any) -> xr.DataArray:
    if isinstance(result, xr.Dataset):
        result = result["distance" if "distance" in result else next(iter(result))]
    is_array = isinstance(result, list | tuple) or hasattr(result, "__array__")
    array = xr.DataArray(result if is_array else None)
    if array.ndim != 2 or "neighbor" in array.dims or array.dtype.kind not in "iuf":
        raise InputError("expected a matrix of distances, such as the result of dasksim.pairwise")
    if not 0 < array.size <= MOST_CELLS:
        raise InputError(
            f"cannot draw {array.shape[0]:,} x {array.shape[1]:,} distances: the limit is "
            f"{MOST_CELLS:,} cells; choose some, as in result.isel(set=some, other=some)"
        )
    return array.compute()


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


def _draw_tree(ax: Axes, tree: Array) -> None:
    drawn = hierarchy.dendrogram(tree, no_plot=True)
    branches = np.stack([drawn["icoord"], drawn["dcoord"]], axis=-1)
    ax.add_collection(LineCollection(list(branches), colors="0.25", linewidths=0.7))
    # SciPy puts the leaves ten units apart.
    ax.set(xlim=(0, 10 * (len(tree) + 1)), ylim=(0.8 * tree[0, 2], 1.02 * tree[-1, 2] or 1))
    ax.set_axis_off()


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


def _scatter(ax: Axes, places: Array, labels: Array | None, title: str) -> None:
    style: dict[str, Any] = {
        "s": np.clip(8000 / len(places), 3, 40),
        "linewidths": 0,
        "alpha": 0.85,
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
