"""Whose a place is. A store is ours if it has our record, and nothing else is ever written to."""

from dasksim.errors import StoreError
from dasksim.io.stores import format1
from dasksim.io.stores.location import GROUP, METADATA, Location
from dasksim.io.stores.record import (
    COLLECTION,
    FORMAT_VERSION,
    KIND,
    RECORD,
    VERSION,
    Record,
    attributes_of,
    check_version,
)


def find_record(location: Location) -> Record | None:
    """The record of the store that is here, of any kind and version; None if there is none."""
    raw, root = location.get_all([RECORD, METADATA])
    attributes = attributes_of(root)
    if KIND in attributes:
        check_version(attributes.get(VERSION), location)
    if raw is None and attributes.get(VERSION) == FORMAT_VERSION:
        raw = location.get(RECORD)  # on NFS a file is absent for a moment while it is replaced
    if raw is not None:
        return Record.decode(raw, location)
    if root is None:
        return None
    record = format1.find_record(location, attributes) if attributes.get(VERSION, 1) == 1 else None
    if record is None and KIND in attributes:
        raise _copy(location, attributes[KIND])
    return record


def kind_of(location: Location) -> str | None:
    """``"collection"`` or ``"result"``; None if no dasksim store is here."""
    record = find_record(location)
    return record.kind if record else None


def open_record(location: Location, kind: str) -> Record:
    """For reading: the record of the store of this kind that must be here."""
    if (record := find_record(location)) is None:
        if location.get(METADATA) is None and _is_free(location):
            raise StoreError(f"there is no store at {location}")
        raise StoreError(f"{location} is not a dasksim store")
    if _of_kind(record, kind, location).contents is None:
        raise StoreError(
            f"{location} is unfinished: it is being written, or its writing was interrupted; "
            "repeat the call that started it"
        )
    return record


def claim(location: Location, kind: str) -> Record | None:
    """For writing: the record of our store, or None if the place is free. Refuses any other."""
    # A first writer puts its record before any other file, so look for the files first.
    is_free = _is_free(location)
    if (record := find_record(location)) is not None:
        return _of_kind(record, kind, location)
    if not is_free:
        raise StoreError(
            f"{location} holds files that dasksim did not write, and is left as it is; "
            "choose another location"
        )
    return None


def _is_free(location: Location) -> bool:
    """Whether nothing is here, but for the remains of a first write that was killed."""
    if location.path and not location.is_folder:
        return False
    return all(entry == GROUP or format1.LEFTOVER.fullmatch(entry) for entry in location.entries())


def _of_kind(record: Record, kind: str, location: Location) -> Record:
    if record.kind != kind:
        raise StoreError(f"{location} holds a {record.kind}, not a {kind}")
    return record


def _copy(location: Location, kind: object) -> StoreError:
    sets = ", and make a collection of its points, counts and weights with dasksim.from_ragged"
    return StoreError(
        f"{location} is a copy of a {kind} that another program, such as xarray, has rewritten. "
        "dasksim did not write it, so it neither vouches for it nor replaces it. Read it with "
        f"xarray.open_zarr{sets * (kind == COLLECTION)}"
    )
