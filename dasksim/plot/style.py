"""What the pictures have in common."""

from collections.abc import Iterable, Sequence
from typing import Any

import matplotlib.pyplot as plt
from matplotlib.artist import Artist
from matplotlib.axes import Axes

BLUE, ORANGE, GREY = "#1f6fb4", "#e8710a", "#9a9a9a"


def axes_or_new(ax: Axes | None, height: float = 0) -> Axes:
    """The given axes, or those of a new figure that is at least ``height`` inches tall."""
    size = 6.4, max(height, 5.2)
    return plt.subplots(figsize=size, layout="constrained")[1] if ax is None else ax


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
        handletextpad=0.2,
    )
