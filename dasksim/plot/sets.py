"""Pictures of the points of sets."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgb
from matplotlib.lines import Line2D

from dasksim import solvers
from dasksim.api.gate import admit, run_exactly
from dasksim.collection import Collection
from dasksim.core.block import Array, counted
from dasksim.core.names import match
from dasksim.core.pointset import PointSet, as_pointset
from dasksim.errors import InputError
from dasksim.metrics import MetricLike
from dasksim.plot.style import BLUE, GREY, ORANGE, add_legend, axes_or_new, plain

_MOST_POINTS = 50_000  # of a set behind its hyperclusters
_MOST_FLOWS = 1000  # that can be told apart as lines
_ARROWS_ACROSS = 14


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

    A plan of more than 1,000 flows is drawn as arrows: the mean move of the mass at each tail.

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
    first, second, metric = admit(a, b, metric)
    first, second = _loaded(first, "a"), _loaded(second, "b")
    (x, y), titles = flatten([first, second], columns)
    plan = run_exactly(solvers.solve_plan, first, second, metric, solver, False)
    used = plan.mass > 0
    starts, ends, mass = x[plan.rows[used]], y[plan.columns[used]], plan.mass[used]

    ax, crowd = axes_or_new(ax), max(len(x), len(y))
    if len(mass) <= _MOST_FLOWS:
        widths = np.clip(20 / np.sqrt(len(mass)), 0.3, 2.5) * np.sqrt(mass / mass.max())
        moves = list(np.stack([starts, ends], axis=1))
        ax.add_collection(LineCollection(moves, linewidths=widths, colors=GREY, zorder=1))
    else:
        _draw_mean_moves(ax, starts, ends, mass)
    # In a random order, so that neither set hides the other.
    order = np.random.default_rng(0).permutation(len(x) + len(y))
    areas = np.concatenate([_areas(each.weights, crowd) for each in (first, second)])
    colors = np.repeat([to_rgb(BLUE), to_rgb(ORANGE)], [len(x), len(y)], axis=0)
    _draw_masses(ax, np.concatenate([x, y])[order], areas[order], colors[order])
    ax.set_title(f"$d_S$ = {plan.cost / (plan.naive or 1):.3f},  $d_{{KW}}$ = {plan.cost:.3g}")
    _finish(ax, titles, {"a": BLUE, "b": ORANGE}, fit_to_bulk(ax, np.concatenate([x, y])))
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
    places, titles = flatten(shown, columns)

    ax = axes_or_new(ax)
    for x, y in map(np.transpose, places[1:]):
        size = np.clip(15_000 / len(x), 0.5, 8)
        ax.scatter(x, y, s=size, color=GREY, alpha=0.5, linewidths=0, rasterized=True)
    _draw_masses(ax, places[0], _areas(small.weights, len(small)), BLUE)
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


def flatten(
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
    chosen = [
        match([column], names, "each set")[0] if names and isinstance(column, str) else column
        for column in ((0, 1) if columns is None else columns)
    ]
    if len(chosen) != 2 or any(column not in range(dims) for column in chosen):
        raise InputError(f"columns is {columns!r}; give two of {list(names or range(dims))}")
    places = [int(column) for column in chosen]
    titles = (names[i] if names else f"coordinate {i}" * (dims > 2) for i in places)
    return [x[:, places] for x in arrays], plain(titles)


def _areas(shares: Array, crowd: int) -> Array:
    """Areas in proportion to the points' shares, and smaller in a larger ``crowd``."""
    areas: Array = np.clip(6000 / crowd, 3, 70) * shares * len(shares)
    return areas * min(1.0, 500 / float(areas.max()))


def _draw_masses(ax: Axes, places: Array, areas: Array, color: Any) -> None:
    many = len(places) > 2 * _MOST_FLOWS
    style: dict[str, Any] = {"alpha": 0.4 if many else 0.8, "rasterized": many, "linewidths": 0}
    ax.scatter(places[:, 0], places[:, 1], s=areas, color=color, zorder=2, **style)


def _draw_mean_moves(ax: Axes, starts: Array, ends: Array, mass: Array) -> None:
    """An arrow for each square of a grid that holds some mass; paler where it holds less."""
    low, high = np.percentile(starts, [0.5, 99.5], axis=0)
    across = _ARROWS_ACROSS * (starts - low) / np.where(high > low, high - low, 1)
    squares = np.unique(np.floor(across), axis=0, return_inverse=True)[1].ravel()
    held = np.bincount(squares, mass)
    tails, heads = (
        np.c_[np.bincount(squares, mass * x), np.bincount(squares, mass * y)] / held[:, None]
        for x, y in (starts.T, ends.T)
    )
    shown = held >= min(0.002, np.median(held))
    colors = np.zeros((shown.sum(), 4))
    colors[:, 3] = np.clip(np.sqrt(held[shown] / np.percentile(held[shown], 80)), 0.3, 1)
    style: dict[str, Any] = {"angles": "xy", "scale_units": "xy", "scale": 1, "width": 0.003}
    ax.quiver(*tails[shown].T, *(heads - tails)[shown].T, color=colors, zorder=3, **style)


def fit_to_bulk(ax: Axes, places: Array) -> bool:
    """Leave a few strays out of view where they would squeeze a crowd, and say so."""
    low, high = np.percentile(places, [0.2, 99.8], axis=0)
    room = 0.1 * (high - low)
    if len(places) < _MOST_FLOWS or not room.all() or (np.ptp(places, axis=0) < 15 * room).all():
        return False
    low, high = low - room, high + room
    ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]))
    if hidden := int(((places < low) | (places > high)).any(axis=1).sum()):
        note = f"{counted(hidden, 'point')} out of view"
        ax.text(0.01, 0.01, note, transform=ax.transAxes, fontsize="x-small", color="0.4")
    return True


def _finish(ax: Axes, titles: list[str], legend: dict[str, str], fitted: bool = False) -> None:
    ax.set_xlabel(titles[0])
    if len(titles) == 1:
        ax.set_yticks([])
    else:
        ax.set_ylabel(titles[1])
        width, height = (ax.viewLim if fitted else ax.dataLim).size
        if width < 10 * height and height < 10 * width:  # else the axes have different units
            ax.set_aspect("equal", adjustable="box" if fitted else "datalim")
    if legend:
        dots = [Line2D([], [], marker="o", linestyle="", color=color) for color in legend.values()]
        add_legend(ax, dots, legend)
