"""What a result store remembers of its job, so that it resumes that job and no other."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from dasksim.core.block import Array
from dasksim.core.grid import Grid
from dasksim.errors import StoreError
from dasksim.io.stores.location import Location
from dasksim.io.stores.tiles import Tiles

KIND = "result"
_RECORD, _CHECKSUM = "dasksim_job", "dasksim_job_checksum"


def fingerprint(value: Any) -> str:
    """A short hash of plain data."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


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
class Record:
    """A stored job.

    Attributes
    ----------
    run : marks every tile, so that those of another job are never taken for its own
    settings : the measure's attributes
    columns : the coordinates' names, by which some metrics find their axes
    side : rows and columns of a tile, frozen when the store is made
    diagonal : whether pairs on the diagonal need solving
    coords : for each coordinate, its dimension and a hash of its values
    """

    run: str
    settings: dict[str, Any]
    variables: tuple[str, ...]
    columns: list[str] | None
    sets: Inputs
    others: Inputs | None
    side: tuple[int, int]
    mirrored: bool
    diagonal: bool
    coords: dict[str, list[str]]

    @property
    def grid(self) -> Grid:
        return Grid((self.sets.count, (self.others or self.sets).count), self.side, self.mirrored)

    def tiles(self, location: Location) -> Tiles:
        return Tiles(location, self.run, self.grid, self.variables)

    def to_attributes(self) -> dict[str, str]:
        """As text, since netCDF and other formats take no nested attributes."""
        text = json.dumps(asdict(self))
        return {_RECORD: text, _CHECKSUM: fingerprint(text)}

    @classmethod
    def from_attributes(cls, attributes: Mapping[str, Any], location: Location) -> "Record | None":
        """The record in a store's attributes; None if its run was killed before it began."""
        if _RECORD not in attributes and _CHECKSUM not in attributes:
            return None
        text = attributes.get(_RECORD)
        if not isinstance(text, str) or attributes.get(_CHECKSUM) != fingerprint(text):
            raise StoreError(f"{location} is damaged: the record of its job fails its checksum")
        fields = json.loads(text)
        fields |= {name: tuple(fields[name]) for name in ("variables", "side")}
        fields |= {name: fields[name] and Inputs(**fields[name]) for name in ("sets", "others")}
        return cls(**fields)
