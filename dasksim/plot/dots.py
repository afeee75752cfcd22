"""A dot for each set, whose colour, shape and area show its labels and its count."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from dasksim.core.block import Array
from dasksim.errors import InputError
from dasksim.plot.style import BLUE, add_legend, plain

_MOST_CLASSES = 20  # that colours can tell apart
_SHAPES = "o^sDvPX*<>"
_KEY = "0.45"

#: A part of a legend: its title, and the handle for each name.
Section: TypeAlias = tuple[str, list[tuple[Line2D, Any]]]


class Label(NamedTuple):
    """A value for each set, and what a legend calls them."""

    title: str
    values: Array


def classes_of(labels: Array) -> tuple[Array, Array]:
    """Each label's place among the distinct ones, and those in order."""
    places, classes = pd.factorize(labels, sort=True, use_na_sentinel=False)
    return places, classes


def scatter(
    ax: Axes,
    places: Array,
    color: Label | None,
    shape: Label | None = None,
    counts: Array | None = None,
) -> None:
    """Draw the dots, and one legend for all that they show."""
    x, y = places.T
    usual = float(np.clip(8000 / len(places), 3, 40))
    areas, of_counts = _areas(counts, usual, len(places))
    shapes, of_shapes = _shapes(shape, len(places))
    codes, classes = classes_of(np.zeros(len(places)) if color is None else color.values)
    is_number = color is not None and color.values.dtype.kind in "iuf"
    graded = len(classes) > _MOST_CLASSES or (is_number and len(classes) > 10)
    style: dict[str, Any] = {"linewidths": 0, "alpha": 0.85, "zorder": 3}
    if color is not None and graded:  # too many for a legend, but a class still shares a colour
        shades = color.values if is_number else codes
        style |= {"vmin": np.nanmin(shades), "vmax": np.nanmax(shades)}
        style["cmap"] = "viridis" if is_number else "turbo"
        for marker in np.unique(shapes):
            own = shapes == marker
            dots = ax.scatter(x[own], y[own], areas[own], c=shades[own], marker=marker, **style)
        if is_number:
            side = "bottom" if of_shapes or of_counts else "right"
            ax.figure.colorbar(dots, label=plain([color.title])[0], location=side, aspect=35)
        _legend(ax, [*of_shapes, *of_counts])
        return
    colors = [BLUE] if color is None else _palette(len(classes))
    for code, shade in enumerate(colors):
        for marker in np.unique(shapes[codes == code]):
            own = (codes == code) & (shapes == marker)
            ax.scatter(x[own], y[own], areas[own], color=shade, marker=marker, **style)
    keys = [(_key(color=shade), name) for shade, name in zip(colors, classes, strict=True)]
    _legend(ax, [*([] if color is None else [(color.title, keys)]), *of_shapes, *of_counts])


def _palette(count: int) -> list[Any]:
    """The style's own colours, and past ten their paler twins."""
    return [f"C{i}" if i < 10 else colormaps["tab20"](2 * i - 19) for i in range(count)]


def _shapes(shape: Label | None, count: int) -> tuple[Array, list[Section]]:
    if shape is None:
        return np.full(count, _SHAPES[0]), []
    codes, classes = classes_of(shape.values)
    if len(classes) > len(_SHAPES):
        raise InputError(
            f"shape has {len(classes):,} values, and only {len(_SHAPES)} shapes can be told "
            "apart; show that label by colour"
        )
    keys = [(_key(marker=marker), name) for marker, name in zip(_SHAPES, classes, strict=False)]
    return np.array(list(_SHAPES))[codes], [(shape.title, keys)]


def _areas(counts: Array | None, usual: float, count: int) -> tuple[Array, list[Section]]:
    """Areas that rise with the logarithm of the counts."""
    if counts is None or not np.ptp(counts):
        return np.full(count, usual), []
    ends, reach = np.array([counts.min(), counts.max()]), usual * np.array([0.4, 2.2])
    keys = [(_key(markersize=area**0.5), f"{n:,}") for area, n in zip(reach, ends, strict=True)]
    return np.interp(np.log(counts), np.log(ends), reach), [("points", keys)]


def _key(**style: Any) -> Line2D:
    usual: dict[str, Any] = {"marker": "o", "color": _KEY, "markeredgewidth": 0, "markersize": 7}
    return Line2D([], [], linestyle="", **usual | style)


def _legend(ax: Axes, sections: list[Section]) -> None:
    """The first section's title is the legend's, and each other heads its own entries."""
    if not sections:
        return
    (title, entries), *rest = sections
    for heading, keys in rest:
        entries += [(_key(marker=""), f"\n{heading}"), *keys]
    handles, names = zip(*entries, strict=True)
    add_legend(ax, handles, names, title)
