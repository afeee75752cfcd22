"""Sources that are views of another source: some of its sets, or its points transformed."""

import uuid
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial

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
        if isinstance(parent, Selection):
            parent, indices = parent.parent, parent.indices[indices]
        super().__init__(parent, token_of(indices))
        self.indices = indices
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
    """Each point moved by a function that looks at no other point, so large sets stream."""

    def __init__(
        self, parent: Source, function: Callable[[Array], Array], token: str | None = None
    ) -> None:
        super().__init__(parent, token or uuid.uuid4().hex)
        self.function = function

    @cached_property
    def meta(self) -> Fields:
        return {**self.parent.meta, "points": self.function(self.parent.meta["points"])}

    def load_sets(self, indices: Array) -> Lazy:
        return self.settle(self.parent.load_sets(indices).then(_moved, self.function), indices)

    def load_rows(self, index: int, start: int, stop: int) -> Lazy:
        read = self.parent.load_rows(index, start, stop).then(_moved, self.function)
        return self.settle(read, (index, start, stop))


def reordered(source: Source, order: list[int]) -> Source:
    """``source`` with its coordinates in another order."""
    return Pointwise(source, partial(np.take, indices=order, axis=1), repr(order))


def _moved(block: Block, function: Callable[[Array], Array]) -> Block:
    return replace(block, points=function(block.points))
