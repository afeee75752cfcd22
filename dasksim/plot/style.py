"""What the pictures have in common."""

from collections.abc import Iterable, Sequence
from typing import Any

import matplotlib.pyplot as plt
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

BLUE, ORANGE, GREY = "#1f6fb4", "#e8710a", "#9a9a9a"


class _ShownOnce(Figure):
    """A notebook shows a cell's value, and then each figure that is still open."""

    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        if "inline" in plt.get_backend():
            plt.close(self)
        return {}  # the notebook's own formats follow


def new_figure(width: float, height: float) -> Figure:
    """A figure of pyplot's, which a function may return without its being drawn twice."""
    return plt.figure(figsize=(width, height), layout="constrained", FigureClass=_ShownOnce)


def axes_or_new(ax: Axes | None, height: float = 0) -> Axes:
    """The given axes, or those of a new figure that is at least ``height`` inches tall."""
    return new_figure(7.2, max(height, 5.6)).add_subplot() if ax is None else ax


def plain(values: Iterable[Any]) -> list[str]:
    """Names as text that matplotlib will not read as mathematics."""
    return [str(value).replace("$", r"\$") for value in values]


def add_legend(ax: Axes, handles: Sequence[Artist], names: Iterable[Any], title: str = "") -> None:
    """A legend beside the axes, where it hides no point."""
    ax.legend(
        handles,
        plain(names),
        title=plain([title])[0],
        loc="center left",
        bbox_to_anchor=(1, 0.5),
        frameon=False,
        alignment="left",
        handletextpad=0.2,
    )
