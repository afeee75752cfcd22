"""Sources that are views of another source: some of its sets, or its points transformed."""

import uuid
from collections.abc import Callable, Sequence
from functools import cached_property, partial

import numpy as np

from dasksim.core.block import Array, Block, Fields, join_blocks, take_fields
from dasksim.core.digests import span_rows
from dasksim.core.lazy import Lazy, token_of
from dasksim.core.ranges import runs
from dasksim.core.source import RaggedSource, Source

#: A shuffled selection is read this many pieces at a time.
_PIECES_IN_BATCH = 4


class View(Source):
    """A source that reads from ``parent``."""

    def __init__(self, parent: Source, token: str) -> None:
        self.parent, self.token = parent, token_of(parent.token, token)
        self.counts, self.names = parent.counts, parent.names
        self.local, self.in_memory = parent.local, parent.in_memory

    @property
    def meta(self) -> Fields:
        return self.parent.meta

    def load_rows(self, index: int, start: int, stop: int) -> Lazy:
        """By default, part of a set can be had only by making all of it."""
        whole = np.array([index])
        return self.load_sets(whole).shared(self.key("sets", whole)).then(_rows, start, stop)


class Selection(View):
    """The sets of ``parent`` at ``indices``.

    In a shuffled selection, every run of sets touches most of the parent's chunks. So runs are cut
    from long *batches*, each of which reads a chunk once.
    """

    def __init__(self, parent: Source, indices: Array) -> None:
        if isinstance(parent, Selection):  # so that a chain of selections stays one step deep
            indices = parent.indices[indices]
            parent = parent.parent
        super().__init__(parent, token_of(indices))
        self.indices: Array = indices
        self.counts, self.names = parent.counts[indices], parent.names[indices]

    def load_sets(self, indices: Array) -> Lazy:
        if len(indices) < 2 or not any(self._batches.values()) or (np.diff(indices) != 1).any():
            return self.parent.load_sets(self.indices[indices])
        parts = []
        for batch, read in self._batches.items():
            start, stop = max(indices[0], batch.start), min(indices[-1] + 1, batch.stop)
            if start < stop and (read is None or stop - start == len(batch)):
                parts.append(self.parent.load_sets(self.indices[start:stop]))
            elif start < stop and read is not None:
                parts.append(read.then(_run, start - batch.start, stop - batch.start))
        return self.settle(Lazy.all(parts).then(join_blocks), indices)

    def load_rows(self, index: int, start: int, stop: int) -> Lazy:
        return self.parent.load_rows(int(self.indices[index]), start, stop)

    def block(self, indices: Sequence[int] | Array) -> Block:
        return self.parent.block(self.indices[np.asarray(indices, np.int64)])

    def fields(self, index: int) -> Fields:
        return self.parent.fields(int(self.indices[index]))

    def known_digests(self) -> Array | None:
        digests = self.parent.known_digests()
        return None if digests is None else digests[self.indices]

    @cached_property
    def _batches(self) -> dict[range, Lazy | None]:
        """The sets of each batch; and its shared read, if they keep returning to their chunks."""
        parent, batches = self.parent, {}
        if isinstance(parent, RaggedSource) and not parent.in_memory:
            for batch in runs(self.offsets, _PIECES_IN_BATCH * self.piece_rows, 0, len(self)):
                indices = self.indices[batch.start : batch.stop]
                spans = parent.offsets[indices] // span_rows(self.meta)
                shuffled = np.count_nonzero(np.diff(spans)) > 4 * len(np.unique(spans))
                key = self.key("collect-sets", batch)
                batches[batch] = parent.load_sets(indices).shared(key) if shuffled else None
        return batches


class Transformed(View):
    """Blocks changed by a function. Large sets stream, unless it needs them ``whole``."""

    def __init__(
        self,
        parent: Source,
        function: Callable[[Block], Block],
        meta: Fields,
        token: str = "",
        *,
        whole: bool = False,
    ) -> None:
        super().__init__(parent, token or uuid.uuid4().hex)
        self.function, self._meta, self.whole = function, meta, whole

    @property
    def meta(self) -> Fields:
        return self._meta

    def load_sets(self, indices: Array) -> Lazy:
        return self.settle(self.parent.load_sets(indices).then(self.function), indices)

    def load_rows(self, index: int, start: int, stop: int) -> Lazy:
        if self.whole:
            return super().load_rows(index, start, stop)
        read = self.parent.load_rows(index, start, stop).then(self.function)
        return self.settle(read, (index, start, stop))


def reordered(source: Source, order: list[int]) -> Source:
    """``source`` with its coordinates in another order, or with only some of them."""
    meta = {**source.meta, "points": source.meta["points"][:, order]}
    return Transformed(source, partial(_reordered, order), meta, repr(order))


def _rows(block: Block, start: int, stop: int) -> Block:
    fields = take_fields(block.fields, slice(start, stop))
    return Block.sized(fields, [stop - start], block.names, start)


def _run(block: Block, start: int, stop: int) -> Block:
    fields = take_fields(block.fields, slice(block.offsets[start], block.offsets[stop]))
    return Block.sized(fields, np.diff(block.offsets[start : stop + 1]), block.names[start:stop])


def _reordered(order: list[int], block: Block) -> Block:
    return block.with_points(block.points.take(order, axis=1))
