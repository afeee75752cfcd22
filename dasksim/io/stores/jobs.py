"""What a result store remembers of a job, so that it resumes that job and no other."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

from dasksim.core.block import Array
from dasksim.core.grid import DIMS, Grid
from dasksim.io.stores.arrays import StoredArray
from dasksim.io.stores.location import Location
from dasksim.io.stores.record import RESULT, Record, fingerprint, label_attributes, parsing
from dasksim.io.stores.tiles import Generation, Tiles

#: Quotas count files, so tiles are made larger until a result has no more than this many...
MOST_FILES = 9_000
#: ...unless a chunk already has this many cells, which is 256 KiB.
_AMPLE_CHUNK = 2**15
_HEADER_FILES = 4


@dataclass(frozen=True)
class Inputs:
    """One side's sets: how many, hashes of their content and names, and where they are stored."""

    count: int
    content: str
    names: str
    location: str | None

    @classmethod
    def of(cls, digests: Array, names: Array, location: object = None) -> "Inputs":
        where = None if location is None else str(location)
        return cls(len(names), fingerprint(digests.tolist()), fingerprint(names.tolist()), where)

    def difference(self, digests: Array, names: Array) -> str | None:
        """Why some sets are neither these, nor these followed by new ones; None if they are."""
        if len(names) < self.count:
            return f"the store has {self.count:,} sets, and this call only {len(names):,}"
        prefix = Inputs.of(digests[: self.count], names[: self.count])
        if prefix.content != self.content:
            return "their points or weights, or their order, are not the same"
        return None if prefix.names == self.names else "their names are not the same"


@dataclass(frozen=True)
class Coordinate:
    """The array of some names or a label, and a hash of its values."""

    array: StoredArray
    digest: str


@dataclass(frozen=True)
class StoredJob:
    """A job, and where its tiles are.

    Attributes
    ----------
    settings : the measure's attributes
    columns : the coordinates' names, by which some metrics find their axes
    side : rows and columns of a tile
    diagonal : whether pairs on the diagonal need solving
    separator : of the keys of its matrices' chunks
    lineage : each size that it has had, the present one last
    """

    settings: dict[str, Any]
    variables: tuple[str, ...]
    columns: list[str] | None
    sets: Inputs
    others: Inputs | None
    side: tuple[int, int]
    mirrored: bool
    diagonal: bool
    coords: Mapping[str, Coordinate]
    separator: str = "/"
    lineage: tuple[Generation, ...] = ()

    @property
    def grid(self) -> Grid:
        return Grid((self.sets.count, (self.others or self.sets).count), self.side, self.mirrored)

    @property
    def matrices(self) -> tuple[StoredArray, ...]:
        layout = "float64", self.grid.shape, DIMS, self.side, self.separator
        return tuple(StoredArray(name, *layout, matrix=True) for name in self.variables)

    @property
    def arrays(self) -> tuple[StoredArray, ...]:
        return *self.matrices, *(each.array for each in self.coords.values())

    @property
    def identity(self) -> str:
        """A hash of all that bears on its values, and of nothing else."""
        inputs = [side and side.content for side in (self.sets, self.others)]
        return fingerprint([self.settings, self.variables, self.columns, inputs])

    def tiles(self, location: Location) -> Tiles:
        return Tiles(location, self.grid, self.matrices, self.lineage)

    def laid_out(
        self, side: tuple[int, int], separator: str, lineage: tuple[Generation, ...] = ()
    ) -> "StoredJob":
        """This job in tiles of its own, or in those of the job whose ``lineage`` it continues."""
        if not lineage or lineage[-1][:2] != self.grid.shape:
            run = fingerprint([self.identity, side, separator])
            lineage = (*lineage, Generation(*self.grid.shape, run))
        return replace(self, side=side, separator=separator, lineage=lineage)

    def record(self, previous: "StoredJob | None" = None) -> Record:
        """A store's record of this job, and of the one that it replaces once it is finished."""
        labels = {name: each.array.name for name, each in self.coords.items() if name not in DIMS}
        attributes = label_attributes(labels, self.variables) | {"": self.settings}
        contents = {"job": asdict(self), "previous": previous and asdict(previous)}
        return Record(
            RESULT, contents, self.arrays, previous.arrays if previous else (), attributes
        )


def stored_jobs(record: Record | None, location: Location) -> list[StoredJob]:
    """A store's job, if it has begun one, and then any that it is replacing."""
    contents = (record and record.contents) or {}
    with parsing(location):
        return [_parsed(contents[key]) for key in ("job", "previous") if contents.get(key)]


def file_count(grid: Grid, variables: int, coords: int = 2) -> int:
    """The files of a finished result, if each of its coordinates is one chunk."""
    return variables * (math.prod(grid.blocks) + 1) + len(grid) + 2 * coords + _HEADER_FILES


def with_few_files(grid: Grid, variables: int, slack: float = 1) -> Grid:
    """The grid, with its tiles joined as far as it takes to keep the files few."""
    joined, factor, most = grid, 1, slack * MOST_FILES
    while file_count(joined, variables) > most and math.prod(joined.side) < _AMPLE_CHUNK:
        factor += 1 + factor // 16
        sides = zip(grid.side, grid.blocks, strict=True)
        height, width = (side * min(factor, blocks) for side, blocks in sides)
        joined = replace(grid, side=(height, width))
    return joined


def _parsed(entries: Mapping[str, Any]) -> StoredJob:
    fields = {**entries, **{name: tuple(entries[name]) for name in ("variables", "side")}}
    fields |= {name: entries[name] and Inputs(**entries[name]) for name in ("sets", "others")}
    fields["lineage"] = tuple(Generation(*each) for each in entries["lineage"])
    fields["coords"] = {
        name: Coordinate(StoredArray.parse(each["array"]), each["digest"])
        for name, each in entries["coords"].items()
    }
    job = StoredJob(**fields)
    if job.lineage[-1][:2] != job.grid.shape or not all(g.run.isalnum() for g in job.lineage):
        raise ValueError
    for matrix in job.matrices:
        StoredArray.parse(vars(matrix))
    return job
