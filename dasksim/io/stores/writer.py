"""Changing a store, so that wherever the change stops, the store is the old one or the new.

New chunks go where no reader of the old record looks: past the old rows, or under the other
separator. One write of the record commits them. Only then is Zarr's metadata brought into line for
other readers, and are the old chunks deleted.

An array's ``zarr.json`` is there only while the record names the array. So any other is the user's.
"""

import json
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache
from typing import Any

import zarr
import zarr.api.asynchronous
from zarr.errors import ZarrUserWarning
from zarr.storage import MemoryStore

from dasksim.errors import StoreError
from dasksim.io.stores.arrays import OUR_FILE, StoredArray, as_file_name
from dasksim.io.stores.location import FILES, GROUP, METADATA, Location
from dasksim.io.stores.locks import exclusive
from dasksim.io.stores.ownership import claim
from dasksim.io.stores.record import (
    FORMAT_VERSION,
    KIND,
    RECORD,
    VERSION,
    Record,
    attributes_of,
    json_object,
)


@contextmanager
def writing(location: Location, kind: str, job: str | None = None) -> Iterator["Writer"]:
    """Be the only writer of a store of ours, or of a free place. ``job`` is as for `exclusive`."""
    claim(location, kind)  # not even a lock goes among other people's files
    with exclusive(location, job) as target:
        writer = Writer(target, claim(location, kind) or Record(kind))
        try:
            yield writer
        except BaseException:
            with suppress(StoreError):
                writer.clean_up()
            raise


class Writer:
    """The holder of a store's lock.

    Attributes
    ----------
    location : for writing chunks, here or on workers
    record : the one that is in force
    """

    def __init__(self, location: Location, record: Record) -> None:
        self.location, self.record = location, record
        self._touched: set[str] = set()
        self._is_new = False

    @property
    def durable(self) -> Location:
        """For writing what replaces data that is safe on the disk, and so must be safe itself."""
        is_needed = self.record.contents is not None and self.location.path is not None
        return replace(self.location, durable=True) if is_needed else self.location

    def reserve(self, names: Iterable[str]) -> None:
        """Before chunks are written: refuse to use the name of anything that the user has added."""
        ours, names = {array.name for array in self.record.arrays}, list(names)
        present = {as_file_name(entry): entry for entry in self.location.entries()}
        for entry in filter(None, (present.get(as_file_name(name)) for name in names)):
            if entry not in ours and (
                self.location.get(entry) is not None
                or not all(map(OUR_FILE.fullmatch, self.location.keys(entry)))
            ):
                raise StoreError(
                    f"{self.location} holds an array {entry!r} that dasksim did not write, and "
                    "is left as it is; rename the label, or that array"
                )
        if self.record.contents is None:
            self.location.put_all({RECORD: self.record.encoded()})
        self._touched.update(names)
        self._is_new = list(present) == [GROUP]

    def commit(self, record: Record) -> None:
        """Put a record in force, or mend what other readers see of it if it is in force."""
        old, location = self.record, self.location
        if location.get(RECORD) != record.encoded():
            dropped = {array.name for array in old.arrays} - {array.name for array in record.arrays}
            self._touched.update(array.name for array in (*old.arrays, *old.kept))
            location.delete_all(f"{name}/{METADATA}" for name in dropped)
            try:
                self.durable.put_all({RECORD: record.encoded()})
            except BaseException:
                self._touched.clear()  # either record may be in force, so no chunk is spare
                raise
        self.record = record
        touched, self._touched = self._touched, set()  # until other readers know of the change
        if record.contents is not None:
            _publish(location, record, old)
        self._touched, self._is_new = set() if self._is_new else touched, False
        self._sweep()

    def clean_up(self) -> None:
        """After a failure, delete what was not committed; all of the store if nothing ever was."""
        is_first = bool(self._touched) and self.record.contents is None
        self._sweep()
        if is_first and self.location.entries() == [GROUP]:
            self.location.delete_all([RECORD])

    def _sweep(self) -> None:
        """Delete our files that the record does not use, in the arrays that were touched."""
        shown = {array.name for array in self.record.arrays}
        for name in sorted(self._touched):
            live = [each for each in (*self.record.arrays, *self.record.kept) if each.name == name]
            files = self.location.keys(name)
            if name in shown or METADATA not in files:
                ours = filter(OUR_FILE.fullmatch, files)
                spare = [file for file in ours if not any(each.holds(file) for each in live)]
                self.location.delete_all(f"{name}/{file}" for file in spare)
                if spare or not live:
                    self.location.prune(name)
        self._touched.clear()


def stale_documents(location: Location, record: Record) -> list[str]:
    """The key of each array's ``zarr.json`` that would lead other readers astray."""
    keys = [f"{array.name}/{METADATA}" for array in record.arrays]
    found = zip(record.arrays, keys, location.get_all(keys), strict=True)
    return [key for array, key, raw in found if not array.is_described_by(json_object(raw))]


def _publish(location: Location, record: Record, old: Record) -> None:
    """Write whatever of Zarr's metadata is not right, keeping the user's arrays and attributes."""
    root, *skeleton = location.get_all([METADATA, *_skeleton()])
    keys = [f"{array.name}/{METADATA}" for array in record.arrays]
    stale = {} if all(skeleton) else dict(_skeleton())
    for array, key, raw in zip(record.arrays, keys, location.get_all(keys), strict=True):
        attributes = _merged(attributes_of(raw), array.name, record, old)
        if attributes != attributes_of(raw) or not array.is_described_by(json_object(raw)):
            stale[key] = json.dumps(array.document(attributes)).encode()
    stamp = {KIND: record.kind, VERSION: FORMAT_VERSION}
    attributes = _merged(attributes_of(root), "", record, old) | stamp
    if not stale and attributes == attributes_of(root) and _is_consolidated(root, record):
        return
    location.put_all(stale)
    location.put_all({METADATA: _group_document(attributes)})
    with warnings.catch_warnings():
        # Zarr warns that consolidated metadata is its own extension, and of users' stray files.
        warnings.simplefilter("ignore", ZarrUserWarning)
        consolidate = zarr.api.asynchronous.consolidate_metadata
        location.each("write", lambda top, _: consolidate(top.store, zarr_format=3), [None])


def _is_consolidated(root: bytes | None, record: Record) -> bool:
    with suppress(LookupError, TypeError):
        members = json_object(root)["consolidated_metadata"]["metadata"]
        return all(array.is_described_by(members[array.name]) for array in record.arrays)
    return False


def _merged(found: Mapping[str, Any], path: str, record: Record, old: Record) -> dict[str, Any]:
    """A node's attributes, with ours of the ``old`` record replaced by ours of the new."""
    before, now = old.attributes.get(path, {}), record.attributes.get(path, {})
    merged = {key: value for key, value in found.items() if key not in before} | dict(now)
    # xarray lists a node's coordinates in one attribute, and so the user's among ours.
    listed, was, ours = (str(each.get("coordinates", "")).split() for each in (found, before, now))
    merged["coordinates"] = " ".join([*ours, *(n for n in listed if n not in (*was, *ours))])
    return {key: value for key, value in merged.items() if value != "" or key != "coordinates"}


def _group_document(attributes: dict[str, Any]) -> bytes:
    files: dict[str, Any] = {}
    zarr.create_group(MemoryStore(files), attributes=attributes, zarr_format=3)
    return bytes(files[METADATA].to_bytes())


@cache
def _skeleton() -> dict[str, bytes]:
    """The nodes that hold our own files."""
    empty = StoredArray(FILES, "uint8", (0,), ("file",), (1,))
    return {
        f"{GROUP}/{METADATA}": _group_document({}),
        f"{FILES}/{METADATA}": json.dumps(empty.document({})).encode(),
    }
