"""Sources that are views of another source: some of its sets, or its points transformed."""

import uuid
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from dasksim.block import Array, Block
from dasksim.pointset import PointSet
from dasksim.source import Fields, Lazy, Source, token_of


class View(Source):
    """A source that reads from ``parent``."""

    def __init__(self, parent: Source, token: str) -> None:
        self.parent, self.token = parent, token_of(parent.token, token)
        self.counts, self.names = parent.counts, parent.names
        self.local, self.in_memory = parent.local, parent.in_memory

    @property
    def meta(self) -> Fields:
        return self.parent.meta


class Selection(View):
    """The sets of ``parent`` at ``indices``."""

    def __init__(self, parent: Source, indices: Array) -> None:
        if isinstance(parent, Selection):  # so that a chain of selections stays one step deep
            indices = parent.indices[indices]
            parent = parent.parent
        super().__init__(parent, token_of(indices))
        self.indices: Array = indices
        self.counts, self.names = parent.counts[indices], parent.names[indices]

    def load_sets(self, indices: Array) -> Lazy:
        return self.parent.load_sets(self.indices[indices])

    def load_rows(self, index: int, start: int, stop: int) -> Lazy:
        return self.parent.load_rows(int(self.indices[index]), start, stop)

    def block(self, indices: Sequence[int] | Array) -> Block:
        return self.parent.block(self.indices[np.asarray(indices, np.int64)])

    def pointset(self, index: int) -> PointSet:
        return self.parent.pointset(int(self.indices[index]))

    def known_digests(self) -> Array | None:
        digests = self.parent.known_digests()
        return None if digests is None else digests[self.indices]


class Pointwise(View):
    """Blocks changed by a function that treats each point alone, so that large sets stream."""

    def __init__(
        self, parent: Source, function: Callable[[Block], Block], meta: Fields, token: str = ""
    ) -> None:
        super().__init__(parent, token or uuid.uuid4().hex)
        self.function, self._meta = function, meta

    @property
    def meta(self) -> Fields:
        return self._meta

    def load_sets(self, indices: Array) -> Lazy:
        return self.settle(self.parent.load_sets(indices).then(self.function), indices)

    def load_rows(self, index: int, start: int, stop: int) -> Lazy:
        read = self.parent.load_rows(index, start, stop).then(self.function)
        return self.settle(read, (index, start, stop))


def reordered(source: Source, order: list[int]) -> Source:
    """``source`` with its coordinates in another order."""
    return Pointwise(source, partial(_reordered, order), source.meta, repr(order))


def _reordered(order: list[int], block: Block) -> Block:
    return replace(block, points=block.points.take(order, axis=1))
