"""The Procrustes disparity of ordered sets."""

from dataclasses import dataclass

import numpy as np

from dasksim.core.block import Array, Block, title
from dasksim.core.source import Source
from dasksim.errors import InputError
from dasksim.measures.comparator import Comparator, batches, each_once


@dataclass(eq=False)
class Procrustes(Comparator):
    """The squared gaps between i-th points that remain after the best fit of one set to the other.

    Both are centred and scaled to unit size, and one is rotated, reflected and scaled. The result
    is ``1 - (sum of the singular values of A'B) ** 2``, as in `scipy.spatial.procrustes`.
    """

    name = "procrustes"
    bounded = True

    def seconds(self, n: Array, m: Array, dims: int) -> Array:
        rank = np.minimum(n, dims)
        seconds: Array = 5e-7 * rank + 1e-9 * (np.add(n, m) * rank + rank**3)
        return seconds

    def check(self, rows: Source, columns: Source | None) -> None:
        for source in (rows, rows if columns is None else columns):
            if (unequal := source.counts != rows.counts[0]).any():
                odd = unequal.argmax()
                raise InputError(
                    "procrustes matches points by their order, so all sets must have the same "
                    f"number: {title(rows.names[0])} has {rows.counts[0]} and "
                    f"{title(source.names[odd])} has {source.counts[odd]}"
                )

    def pairs(self, a: Block, b: Block, rows: Array, columns: Array) -> Array:
        x, y = each_once(_shapes, a, b)
        fits = np.empty(len(rows))
        for batch in batches(len(rows), x[0].size):
            crossed = x[rows[batch]].mT @ y[columns[batch]]
            fits[batch] = np.linalg.svd(crossed, compute_uv=False).sum(axis=1)
        return np.maximum(1 - fits**2, 0)[None]


def _shapes(block: Block) -> Array:
    """The sets centred and of unit size, in no more dimensions than they have points."""
    if block.weights is not None:
        uneven = np.ptp(block.weights.reshape(len(block), -1), axis=1) > 0
        if uneven.any():
            raise InputError(
                f"{block.title(int(uneven.argmax()))} has unequal weights, which procrustes would "
                "ignore; pass the points alone"
            )
    shapes = block.floats().copy().reshape(len(block), -1, block.points.shape[1])
    shapes -= shapes[:, :1].copy()  # exact for near points, however far from the origin
    extents = np.abs(shapes).max(axis=(1, 2), keepdims=True)
    if not extents.all():
        raise InputError(
            f"{block.title(int(extents.argmin()))} has no shape for procrustes to fit: "
            "all its points coincide"
        )
    shapes /= extents
    shapes -= shapes.mean(axis=1, keepdims=True)
    shapes /= np.linalg.norm(shapes, axis=(1, 2), keepdims=True)
    count, dims = shapes.shape[1:]
    return shapes if dims <= count else shapes @ np.linalg.qr(shapes.mT).Q
