"""What the other ways of comparing two sets have in common."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields
from typing import ClassVar, TypeVar

import numpy as np

from dasksim.core.block import Block, offsets_of
from dasksim.core.cancel import checkpoint
from dasksim.measures.base import Measure
from dasksim.metrics import Metric

Prepared = TypeVar("Prepared")

# Temporaries that grow with the number of pairs are kept to about this many values.
_BATCH_VALUES = 2**21


@dataclass(eq=False)
class Comparator(Measure):
    """A dissimilarity whose one variable is ``distance``. Its fields are all that it depends on.

    Attributes
    ----------
    name : what ``measure=`` calls it
    parameters : the fields that are given with the name, as in ``"pyramid-match(cell=0.5)"``
    bounded : its values lie in [0, 1]
    """

    name: ClassVar[str]
    parameters: ClassVar[tuple[str, ...]] = ()
    bounded: ClassVar[bool] = False
    symmetric = zero_diagonal = True

    @property
    def attrs(self) -> dict[str, str | int | float]:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        inside = ", ".join(f"{key}={values.pop(key)!r}" for key in self.parameters)
        options = {key: v.spec if isinstance(v, Metric) else v for key, v in values.items()}
        return {"measure": f"{self.name}({inside})" if inside else self.name, **options}


def each_once(
    prepare: Callable[[Block], Prepared], a: Block, b: Block
) -> tuple[Prepared, Prepared]:
    """Prepare two blocks, which may be the same one."""
    first = prepare(a)
    return first, first if b is a else prepare(b)


def batches(pairs: int, values_per_pair: int) -> Iterator[slice]:
    """Runs of pairs whose temporaries stay small."""
    step = max(_BATCH_VALUES // values_per_pair, 1)
    for start in range(0, pairs, step):
        checkpoint()
        yield slice(start, start + step)


def support(block: Block) -> Block:
    """The block without its points of zero weight."""
    if block.weights is None or (kept := block.weights > 0).all():
        return block
    counts = np.add.reduceat(kept, block.offsets[:-1], dtype=np.int64)
    return Block.of(block.points[kept], block.weights[kept], offsets_of(counts), block.names)
