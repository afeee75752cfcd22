"""Views whose sets have other points than their parent's: filtered, or pooled."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from dasksim.collection.views import Selection, View
from dasksim.core.block import Array, Block, join_blocks, offsets_of, take_fields
from dasksim.core.lazy import Lazy, token_of
from dasksim.core.ranges import runs
from dasksim.core.source import Source


class Filtered(View):
    """The points that ``keep`` marks. They are counted at once, in a pass that holds none.

    ``massive`` says which sets are left with some weight; the others must not be read.
    """

    def __init__(self, parent: Source, keep: Callable[[Array], Array], token: str) -> None:
        super().__init__(parent, token)
        self.keep, pieces = keep, parent.pieces()
        found = parent.compute_all("count-kept", [p.read.then(_tally, keep) for p in pieces])
        self.counts, self.massive = np.zeros(len(parent), np.int64), np.zeros(len(parent), bool)
        #: For each large set, how many points are kept before each of its pieces, and in all.
        self._bounds: dict[int, list[int]] = {}
        for (sets, *_), (counts, massive) in zip(pieces, found, strict=True):
            self.counts[sets.start : sets.stop] += counts
            self.massive[sets.start : sets.stop] |= massive
            if parent.counts[sets.start] > parent.piece_rows:
                self._bounds.setdefault(sets.start, [0]).append(int(self.counts[sets.start]))

    def load_sets(self, indices: Array) -> Lazy:
        parent, parts = self.parent, []
        for run in runs(offsets_of(parent.counts[indices]), parent.piece_rows, 0, len(indices)):
            if (first := int(indices[run.start])) in self._bounds:
                parts.append(self.load_rows(first, 0, int(self.counts[first])))
            else:
                parts.append(parent.load_sets(indices[run.start : run.stop]).then(_kept, self.keep))
        return self.settle(Lazy.all(parts).then(join_blocks), indices)

    def load_rows(self, index: int, start: int, stop: int) -> Lazy:
        size, step = int(self.parent.counts[index]), self.parent.piece_rows
        bounds = np.array(self._bounds.get(index, (0, self.counts[index])))
        needed = np.flatnonzero((bounds[:-1] < stop) & (bounds[1:] > start)).tolist()
        parts = [
            self.parent.load_rows(index, n * step, min((n + 1) * step, size)).then(_kept, self.keep)
            for n in needed
        ]
        skipped = int(bounds[needed[0]])
        rows = slice(start - skipped, stop - skipped)
        read = Lazy.all(parts).then(_as_one, rows, self.names[index : index + 1])
        return self.settle(read, (index, start, stop))


class Pooled(View):
    """Set ``i`` is the parent's sets whose ``pools`` entry is ``i``, end to end."""

    def __init__(self, parent: Source, pools: Array, names: Array) -> None:
        members = Selection(parent, np.argsort(pools, kind="stable"))
        super().__init__(members, token_of(pools, names.tolist()))
        self._firsts = offsets_of(np.bincount(pools))
        self.names, self.counts = names, np.diff(members.offsets[self._firsts])

    def load_sets(self, indices: Array) -> Lazy:
        members = np.concatenate([np.arange(*self._firsts[i : i + 2]) for i in indices.tolist()])
        read = self.parent.load_sets(members)
        return self.settle(
            read.then(_regrouped, self.counts[indices], self.names[indices]), indices
        )

    def load_rows(self, index: int, start: int, stop: int) -> Lazy:
        parent, bounds = self.parent, self.parent.offsets
        low, high = (int(self.offsets[index]) + row for row in (start, stop))
        first, last = (bounds.searchsorted([low, high - 1], "right") - 1).tolist()

        def part(member: int) -> Lazy:
            begin, end = bounds[member : member + 2].tolist()
            return parent.load_rows(member, max(low, begin) - begin, min(high, end) - begin)

        parts = [part(first)]
        if last > first + 1:
            parts.append(parent.load(first + 1, last))
        if last > first:
            parts.append(part(last))
        read = Lazy.all(parts).then(_as_one, slice(None), self.names[index : index + 1])
        return self.settle(read, (index, start, stop))


def _tally(block: Block, keep: Callable[[Array], Array]) -> tuple[Array, Array]:
    kept, starts = keep(block.points), block.offsets[:-1]
    massive = kept if block.weights is None else kept & (block.weights > 0)
    return np.add.reduceat(kept, starts, dtype=np.int64), np.logical_or.reduceat(massive, starts)


def _kept(block: Block, keep: Callable[[Array], Array]) -> Block:
    rows = np.flatnonzero(keep(block.points))
    counts = np.diff(rows.searchsorted(block.offsets))
    return Block.sized(take_fields(block.fields, rows), counts, block.names)


def _as_one(parts: list[Block], rows: slice, names: Array) -> Block:
    fields = take_fields(join_blocks(parts).fields, rows)
    return Block.sized(fields, [len(fields["points"])], names)


def _regrouped(block: Block, counts: Array, names: Array) -> Block:
    return replace(block, offsets=offsets_of(counts), names=names)
