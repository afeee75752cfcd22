"""A job: which sets are compared with which, and by what measure."""

import math
from dataclasses import dataclass, field
from functools import cached_property

from dask.tokenize import tokenize

from dasksim.core.block import Array
from dasksim.core.config import Settings
from dasksim.core.grid import Grid, Rect
from dasksim.core.source import Source
from dasksim.engine.progress import Work
from dasksim.engine.tiling import Planner
from dasksim.measures import Measure


@dataclass(frozen=True, eq=False)
class Job:
    """Every set of ``rows`` against every set of ``others``, or of ``rows`` if that is None.

    ``solved_share`` is the share of the work that a search expects to be left after pruning.
    """

    rows: Source
    others: Source | None
    measure: Measure
    settings: Settings = field(default_factory=Settings.current)
    solved_share: float = 1.0

    @property
    def columns(self) -> Source:
        return self.rows if self.others is None else self.others

    @property
    def mirrored(self) -> bool:
        """Whether one triangle gives the other."""
        return self.others is None and self.measure.symmetric

    @property
    def solves_diagonal(self) -> bool:
        return self.others is not None or not self.measure.zero_diagonal

    @cached_property
    def token(self) -> str:
        others = None if self.others is None else self.others.token
        return tokenize(self.rows.token, others, self.measure.attrs, self.measure.variables)

    @cached_property
    def planner(self) -> Planner:
        dims = self.rows.dims
        return Planner(
            (self.rows.counts, self.columns.counts),
            lambda n, m: self.solved_share * self.measure.seconds(n, m, dims),
            mirrored=self.mirrored,
            # As read, as the metric's features, and with the solver's weight and index.
            point_bytes=16 * dims + 40,
            pair_bytes=8 * len(self.measure.variables),
            settings=self.settings,
        )

    def counts(self, rect: Rect) -> tuple[Array, Array]:
        """The sizes of a rectangle's sets: those of its rows, and of its columns."""
        rows, columns = rect.within()
        return self.rows.counts[rows], self.columns.counts[columns]

    def work(self, rect: Rect) -> Work:
        """The pairs of a rectangle that need solving, and their estimated time."""
        pairs = rect.pairs(upper=self.mirrored, diagonal=self.solves_diagonal)
        return Work(pairs, self.planner.seconds(rect))

    def task_bytes(self, grid: Grid) -> int:
        """Rough peak memory of the largest task."""
        n, m = int(self.rows.counts.max()), int(self.columns.counts.max())
        cells = math.prod(grid.rect(0, 0).shape)
        points = self.planner.block_bytes(grid)
        # Values are held as solved and as laid out, beside the list of their pairs.
        values = cells * (2 * self.planner.pair_bytes + 16)
        return points + values + self.measure.workspace(n, m, self.rows.dims)
