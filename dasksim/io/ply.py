"""PLY files: the vertices of a scan or a mesh, by plyfile."""

import io
import mmap
from pathlib import Path
from warnings import catch_warnings

from dasksim.errors import InputError
from dasksim.io.extras import require
from dasksim.io.tables.table import Options, Table
from dasksim.io.tables.typed import columns_table

_TO_ASCII = bytes(range(128)) + b"?" * 128


class _AsciiHeader(io.BufferedReader):
    """A file whose header reads as ASCII. plyfile takes no other, and comments hold anything."""

    def __init__(self, path: Path) -> None:
        super().__init__(io.FileIO(path))
        with mmap.mmap(self.fileno(), 0, access=mmap.ACCESS_READ) as content:
            self._end = content.find(b"end_header")

    def read(self, size: int | None = -1) -> bytes:
        data = super().read(size)
        if self._end < 0 or self.tell() > self._end:
            self._end = -1
            return data
        return data.translate(_TO_ASCII)


def open_ply(path: Path, _options: Options) -> Table:
    plyfile = require("plyfile", "ply", path)
    # plyfile leaves the text wrapper that it makes to be closed by the collector.
    with _AsciiHeader(path) as file, catch_warnings(action="ignore", category=ResourceWarning):
        elements = plyfile.PlyData.read(file)
    if "vertex" not in elements:
        raise InputError(f"{path} has no vertices")
    vertices = elements["vertex"].data
    names = vertices.dtype.names
    lower = [name.lower() for name in names]
    usual = [lower.index(axis) for axis in "xyz" if axis in lower]
    return columns_table(str(path), names, [vertices[name] for name in names], usual=usual)
