"""A picture of what `dasksim.explain` found."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from dasksim.api.explanation import Explanation
from dasksim.errors import InputError
from dasksim.plot.sets import fit_to_bulk, flatten
from dasksim.plot.style import BLUE, new_figure, plain

_MOST_BARS = 20


def explanation(
    result: Explanation,
    *,
    columns: Sequence[str | int] | None = None,
    names: Sequence[Any] = ("a", "b"),
) -> Figure:
    """A new figure with the cost by coordinate, and each set's points coloured by their cost.

    A bar's tick is its sampling floor, and its arrow says whether the second set is higher.

    Parameters
    ----------
    result : Explanation
        From `dasksim.explain`.
    columns : two names or positions, optional
        The coordinates to draw the points along: by default the two most above their floor.
    names : two names for the sets

    Examples
    --------
    >>> import dasksim
    >>> a = np.random.default_rng(0).normal(size=(200, 3))
    >>> explanation(dasksim.explain(a, a + [0, 2, 0])).axes[1].get_xlabel()
    'coordinate 1'
    """
    if not isinstance(result, Explanation):
        raise InputError("expected what dasksim.explain(a, b) returns")
    if isinstance(names, str) or len(names) != 2:
        raise InputError(f"names is {names!r:.60}; give one for each of the two sets")
    table, first, second = result.to_dataframe(), *plain(names)
    if columns is None and len(table) > 1:
        columns = table.index[:2].tolist()
    places, titles = flatten(list(result.sets), columns)

    figure = new_figure(13, 4.4)
    bars, left, right = figure.subplots(1, 3, width_ratios=(0.9, 1, 1))
    _draw_bars(bars, table[:_MOST_BARS])
    bars.set_title(
        f"$d_{{KW}}$ = {result.cost:.3g};  \N{BLACK UP-POINTING TRIANGLE} more in {second}"
    )
    right.sharex(left)
    right.sharey(left)
    pairs = zip(result.by_point, result.sets, strict=True)
    lengths = [cost / np.where(each.weights > 0, each.weights, np.nan) for cost, each in pairs]
    scale = Normalize(*np.nanpercentile(np.concatenate(lengths), [1, 99]))
    for ax, points, length, name in zip(
        (left, right), places, lengths, (first, second), strict=True
    ):
        order = np.argsort(length)  # the dearest on top
        size = np.clip(12_000 / max(map(len, places)), 2, 40)
        style = {"s": size, "linewidths": 0, "rasterized": len(points) > 2000}
        dots = ax.scatter(*points[order].T, c=length[order], cmap="viridis", norm=scale, **style)
        ax.set(title=name, xlabel=titles[0])
    if len(titles) > 1:
        left.set_ylabel(titles[1])
    else:
        left.set_yticks([])
    fit_to_bulk(right, np.concatenate(places))
    right.tick_params(labelleft=False)
    figure.colorbar(dots, ax=right, label="distance moved")
    return figure


def _draw_bars(ax: Axes, table: Any) -> None:
    arrows = np.array(["\N{BLACK DOWN-POINTING TRIANGLE}", " ", "\N{BLACK UP-POINTING TRIANGLE}"])
    signs = arrows[np.sign(table["shift"].to_numpy()).astype(int) + 1]
    # Where sampling alone explains most of a part, its direction means nothing.
    signs[table["cost"] < 1.5 * table["floor"]] = " "
    rows = np.arange(len(table))
    bars = ax.barh(rows, table["cost"], color=BLUE)
    ax.bar_label(bars, signs.tolist(), padding=2, fontsize="small")
    floor = ax.vlines(table["floor"], rows - 0.4, rows + 0.4, color="black", label="sampling alone")
    ax.set_yticks(rows, plain(table.index))
    ax.set(xlabel="part of the cost", ylim=(len(table) - 0.4, -0.6))
    ax.margins(x=0.08)
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(handles=[floor], loc="upper center", bbox_to_anchor=(0.5, -0.13), frameon=False)
