"""PLY files: the vertices of a scan or a mesh, by plyfile."""

import io
import mmap
import re
from pathlib import Path
from warnings import catch_warnings

from dasksim.errors import InputError
from dasksim.io.extras import require
from dasksim.io.tables.table import Options, Table
from dasksim.io.tables.typed import columns_table

_END = re.compile(rb"[\r\n]end_header")
_ELEMENT = re.compile(rb"([\r\n] *element +(\S+) +)(\d+)")
_TO_ASCII = bytes(range(128)) + b"?" * 128


class _Rewritten(io.BufferedReader):
    """A file that reads as if it began with ``header``, and can still be mapped."""

    def __init__(self, path: Path, header: bytes) -> None:
        super().__init__(io.FileIO(path))
        self._header = header

    def read(self, size: int | None = -1) -> bytes:
        start, data = self.tell(), super().read(size)
        new = self._header[start : start + len(data)]
        return new + data[len(new) :]


def open_ply(path: Path, _options: Options) -> Table:
    plyfile = require("plyfile", "ply", path)
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        length = end.start() if (end := _END.search(content)) else 0
        del end  # which would keep the map open
        header = content[:length]
    # plyfile leaves the text wrapper that it makes to be closed by the collector.
    quiet = catch_warnings(action="ignore", category=ResourceWarning)
    with _Rewritten(path, _for_plyfile(header)) as file, quiet:
        elements = plyfile.PlyData.read(file)
    if "vertex" not in elements:
        raise InputError(f"{path} has no vertices")
    if elements.text:
        _check_lines(path, header)
    vertices = elements["vertex"].data
    names = vertices.dtype.names
    lower = [name.lower() for name in names]
    usual = [lower.index(axis) for axis in "xyz" if axis in lower]
    return columns_table(str(path), names, [vertices[name] for name in names], usual=usual)


def _for_plyfile(header: bytes) -> bytes:
    """A header as long, in ASCII and with known types, that has nothing after the vertices.

    Comments hold any text, and faces take far longer to parse than vertices.
    """
    header = header.translate(_TO_ASCII).replace(b"property bool ", b"property int8 ")
    stop = next((e.end() for e in _ELEMENT.finditer(header) if e[2] == b"vertex"), len(header))
    return header[:stop] + _ELEMENT.sub(lambda e: e[1] + b"0" * len(e[3]), header[stop:])


def _check_lines(path: Path, header: bytes) -> None:
    """In text, each vertex or face is a line."""
    declared = sum(int(element[3]) for element in _ELEMENT.finditer(header))
    with path.open(encoding="latin-1", newline="") as file:
        file.read(len(header))
        found = sum(not line.isspace() for line in file) - 1
    if found != declared:
        raise InputError(f"{path} declares {declared:,} vertices and faces, but has {found:,}")
