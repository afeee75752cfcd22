"""A hierarchical clustering of the sets, as lines."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from dasksim.core.block import Array
from dasksim.errors import InputError
from dasksim.plot.table import PlotTable

# The linkages that mean something for any dissimilarity. Ward's needs Euclidean distances.
_METHODS = ("average", "complete", "single")


class Linkage(NamedTuple):
    """The sets in the order of the leaves, and the four corners (place, height) of each join."""

    leaves: Array
    joins: Array

    @classmethod
    def of(cls, table: PlotTable, method: str) -> "Linkage":
        if method not in _METHODS:
            raise InputError(f"method is {method!r}; choose from {', '.join(_METHODS)}")
        distances = table.symmetric("a dendrogram")
        if (count := len(distances)) < 2:
            raise InputError("a dendrogram needs two sets or more")
        links = hierarchy.linkage(squareform(distances, checks=False), method)
        leaves, children = hierarchy.leaves_list(links), links[:, :2].astype(int)
        # SciPy's own layout recurses, and so fails on a deep tree.
        places, heights = np.argsort(leaves).tolist(), np.r_[np.zeros(count), links[:, 2]]
        for left, right in children.tolist():
            places.append((places[left] + places[right]) / 2)
        levels = np.c_[heights[children[:, 0]], links[:, 2], links[:, 2], heights[children[:, 1]]]
        return cls(leaves, np.dstack([np.take(places, children.repeat(2, axis=1)), levels]))

    def draw_above(self, ax: Axes) -> None:
        """Draw it over an image whose columns are the leaves."""
        above, heights = ax.inset_axes((0, 1.01, 1, 0.16)), self.joins[:, 1, 1]
        above.add_collection(_lines(self.joins))
        above.set(xlim=ax.get_xlim(), ylim=(0.8 * heights[0], 1.02 * heights[-1] or 1))
        above.set_axis_off()

    def draw_across(self, ax: Axes) -> None:
        """Draw it with the leaves down the left side."""
        ax.add_collection(_lines(self.joins[..., ::-1]))
        reach = self.joins[-1, 1, 1] or 1
        ax.set(xlim=(-0.02 * reach, 1.02 * reach), ylim=(len(self.leaves), -1))
        ax.tick_params(axis="y", left=False, labelsize="small")
        ax.spines[["left", "top", "right"]].set_visible(False)


def _lines(corners: Array) -> LineCollection:
    return LineCollection(list(corners), colors="0.25", linewidths=0.7)
