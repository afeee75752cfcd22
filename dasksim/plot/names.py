"""Names beside the points of a map, placed so that they cover neither points nor each other."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.text import Text

from dasksim.core.block import Array
from dasksim.plot.style import GREY, plain

# Where a name may start: these gaps from its point, in typographic points, in each direction.
_GAPS = np.array([5, 11, 18, 27, 38, 52, 70, 92])
_ANGLES = np.radians([0, 180, 90, 270, 30, 150, 330, 210, 60, 120, 300, 240])
_DOT, _MARGIN, _LINE_STEPS = 4.0, 1.0, 10


def name_points(ax: Axes, places: Array, names: Array) -> None:
    """Give each name the nearest free place, with a line if that is far. One with none is left out.

    Call it last: it lays the figure out to learn where the points fall.
    """
    figure = ax.get_figure(root=True)
    assert figure is not None
    for _ in range(2):  # a layout with a fixed aspect takes two passes to settle
        figure.draw_without_rendering()
    scale = 72 / figure.dpi
    points, frame = ax.transData.transform(places) * scale, ax.bbox.get_points() * scale
    centres, halves = points, np.full(points.shape, _DOT)
    style: dict[str, Any] = {"ha": "center", "va": "center"}
    style["fontsize"] = "small" if len(names) <= 20 else "x-small"
    crowding = (np.linalg.norm(points[:, None] - points, axis=2) < 40).sum(axis=1)
    for index in np.argsort(-crowding, kind="stable"):
        (text,) = plain(names[[index]])
        extent = Text(0, 0, text, figure=figure, **style).get_window_extent()
        half = np.array(extent.size) * scale / 2 + _MARGIN
        offsets = _offsets(half)
        tried = points[index] + offsets
        clear = (np.abs(tried[:, None] - centres) >= half + halves).any(axis=2).all(axis=1)
        clear &= ((tried - half >= frame[0]) & (tried + half <= frame[1])).all(axis=1)
        if not clear.any():
            continue
        # Rather a place whose line would cross no other name.
        lines = points[index] + np.linspace(0, 1, _LINE_STEPS)[:, None] * offsets[:, None]
        inside = np.abs(lines[:, :, None] - centres[len(points) :]) < halves[len(points) :]
        best = int(np.argmax(clear * (2 - inside.all(axis=3).any(axis=(1, 2)))))
        line = {"arrowstyle": "-", "color": GREY, "linewidth": 0.5, "shrinkA": 0, "shrinkB": 3}
        ax.annotate(
            text,
            places[index],
            offsets[best],
            textcoords="offset points",
            arrowprops=line if best >= len(_ANGLES) else None,
            bbox={"pad": 0, "facecolor": "none", "edgecolor": "none"},
            in_layout=False,
            **style,
        )
        taken = lines[best] if best >= len(_ANGLES) else lines[best, -1:]
        centres = np.vstack([centres, taken])
        halves = np.vstack([halves, np.zeros((len(taken) - 1, 2)), half])


def _offsets(half: Array) -> Array:
    """From a point to the centre of its name, for each place that it may take; nearest first."""
    directions = np.c_[np.cos(_ANGLES), np.sin(_ANGLES)].round(9)
    offsets: Array = _GAPS[:, None, None] * directions + np.sign(directions) * half
    return offsets.reshape(-1, 2)
