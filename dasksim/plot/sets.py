"""Pictures of the points of sets."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D

from dasksim.api import pair, plan
from dasksim.collection import Collection
from dasksim.core.block import Array
from dasksim.core.pointset import PointSet, as_pointset
from dasksim.errors import InputError
from dasksim.metrics import MetricLike
from dasksim.plot.style import BLUE, GREY, ORANGE, add_legend, axes_or_new, plain

_MOST_POINTS = 50_000  # of a set behind its hyperclusters


def transport(
    a: Any,
    b: Any,
    *,
    metric: MetricLike = "euclidean",
    solver: str = "native",
    columns: Sequence[str | int] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw two sets and the optimal plan between them. Areas and line widths show mass.

    Parameters
    ----------
    a, b : (n, d) arrays, DataFrames or PointSets
    metric, solver
        As for `dasksim.transport`. The plan is exact, and made in all the dimensions.
    columns : two names or positions, optional
        The coordinates to draw. By default, sets of more than two dimensions are drawn along
        their principal components, and sets on a line one above the other.
    ax : Axes, optional

    Examples
    --------
    >>> transport([[0, 0], [1, 0]], [[0, 1], [1, 1]]).get_title()
    '$d_S$ = 0.828,  $d_{KW}$ = 1'
    """
    first = _loaded(as_pointset(a, "a"), "a")
    second = _loaded(as_pointset(b, "b"), "b").aligned_to(first, "b", "a")
    (x, y), titles = _flatten([first, second], columns)
    found = plan.transport(first, second, metric=metric, solver=solver)
    compared = pair.compare(first, second, metric=metric, solver=solver)
    flows = found.plan.tocoo()

    ax = axes_or_new(ax)
    widths = np.clip(20 / np.sqrt(flows.nnz), 0.3, 2.5) * np.sqrt(flows.data / flows.data.max())
    moves = np.stack([x[flows.row], y[flows.col]], axis=1)
    ax.add_collection(LineCollection(list(moves), linewidths=widths, colors=GREY, zorder=1))
    for places, each, color in (x, first, BLUE), (y, second, ORANGE):
        _draw_masses(ax, places, each.weights, max(len(x), len(y)), color)
    ax.set_title(f"$d_S$ = {compared.distance:.3f},  $d_{{KW}}$ = {found.cost:.3g}")
    _finish(ax, titles, {"a": BLUE, "b": ORANGE})
    return ax


def hyperclusters(
    clusters: Any,
    points: Any = None,
    *,
    columns: Sequence[str | int] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw one set's hyperclusters, with areas that show their weights, over its points.

    Parameters
    ----------
    clusters : PointSet, or Collection of one set
        From `dasksim.hypercluster`.
    points : (n, d) array, DataFrame or PointSet, optional
        The original set. Of a large one, a seeded sample of 50,000 points is drawn.
    columns : two names or positions, optional
        As for `transport`.
    ax : Axes, optional

    Examples
    --------
    >>> import dasksim
    >>> points = np.random.default_rng(0).normal(size=(1000, 2))
    >>> hyperclusters(dasksim.hypercluster(points, clusters=20), points).get_title()
    '20 hyperclusters of 1,000 points'
    """
    small = _loaded(_only_set(clusters, "clusters"), "clusters")
    title, shown = f"{len(small):,} hyperclusters", [small]
    if points is not None:
        whole = _only_set(points, "points").aligned_to(small, "points", "clusters")
        title += f" of {len(whole):,} points"
        shown.append(_loaded(_sample(whole), "points"))
    places, titles = _flatten(shown, columns)

    ax = axes_or_new(ax)
    for x, y in map(np.transpose, places[1:]):
        size = np.clip(15_000 / len(x), 0.5, 8)
        ax.scatter(x, y, s=size, color=GREY, alpha=0.5, linewidths=0, rasterized=True)
    _draw_masses(ax, places[0], small.weights, len(small), BLUE)
    ax.set_title(title)
    _finish(ax, titles, {"hyperclusters": BLUE, "points": GREY} if places[1:] else {})
    return ax


def _only_set(value: Any, name: str) -> PointSet:
    if not isinstance(value, Collection):
        return as_pointset(value, name)
    if len(value) != 1:
        raise InputError(f"{name} holds {len(value):,} sets; choose one, as in {name}[0]")
    return value[0]


def _loaded(points: PointSet, name: str) -> PointSet:
    """A set in memory, checked, with no record of a reduction."""
    block = points.block(name)
    return PointSet.trusted(block.fields, points.columns)


def _sample(points: PointSet) -> PointSet:
    rows = np.random.default_rng(0).choice(len(points), min(len(points), _MOST_POINTS), False)
    return PointSet.trusted({"points": points.points[np.sort(rows)]}, points.columns)


def _flatten(
    sets: list[PointSet], columns: Sequence[str | int] | None
) -> tuple[list[Array], list[str]]:
    """Two coordinates for each point of each set, and a title for each one that has a scale."""
    arrays, dims = [each.points.astype(float) for each in sets], sets[0].dims
    names = next((each.columns for each in sets if each.columns), None)
    if columns is None and dims == 1:
        lifted = [np.insert(x, 1, -level, axis=1) for level, x in enumerate(arrays)]
        return lifted, plain(names or [""])
    if columns is None and dims > 2:
        every = np.concatenate(arrays)
        centre = every.mean(axis=0)
        every = (every - centre) / (np.ptp(every, axis=0).max() or 1)
        axes = np.linalg.eigh(every.T @ every).eigenvectors[:, :-3:-1]
        return [(x - centre) @ axes for x in arrays], ["component 1", "component 2"]
    known: dict[str | int, int] = {i: i for i in range(dims)}
    known |= {name: i for i, name in enumerate(names or ())}
    chosen = [0, 1] if columns is None else [known.get(column, -1) for column in columns]
    if len(chosen) != 2 or -1 in chosen:
        raise InputError(f"columns is {columns!r}; give two of {list(names or range(dims))}")
    return [x[:, chosen] for x in arrays], plain(names[i] if names else "" for i in chosen)


def _draw_masses(ax: Axes, places: Array, shares: Array, crowd: int, color: str) -> None:
    """Dots whose areas are in proportion to their shares, and smaller in a larger ``crowd``."""
    areas = np.clip(6000 / crowd, 3, 70) * shares * len(shares)
    areas *= min(1, 500 / areas.max())
    ax.scatter(places[:, 0], places[:, 1], s=areas, color=color, alpha=0.8, linewidths=0, zorder=2)


def _finish(ax: Axes, titles: list[str], legend: dict[str, str]) -> None:
    ax.set_xlabel(titles[0])
    if len(titles) == 1:
        ax.set_yticks([])
    else:
        ax.set_ylabel(titles[1])
        width, height = ax.dataLim.size
        if width < 10 * height and height < 10 * width:  # else the axes have different units
            ax.set_aspect("equal", adjustable="datalim")
    if legend:
        dots = [Line2D([], [], marker="o", linestyle="", color=color) for color in legend.values()]
        add_legend(ax, dots, legend)
