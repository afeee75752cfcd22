"""Which reader opens each kind of binary file that holds one table."""

from collections.abc import Callable
from pathlib import Path

from dasksim.core.extensions import LAS, PARQUET, PICTURES, TIFF
from dasksim.io.las import open_las
from dasksim.io.npy import open_npy, open_npz
from dasksim.io.parquet import open_parquet
from dasksim.io.pictures import open_picture
from dasksim.io.ply import open_ply
from dasksim.io.tables.table import Options, Table
from dasksim.io.tiff import open_tiff

OPENERS: dict[str, Callable[[Path, Options], Table]] = {
    ".npy": open_npy,
    ".npz": open_npz,
    ".ply": open_ply,
    **dict.fromkeys(PARQUET, open_parquet),
    **dict.fromkeys(LAS, open_las),
    **dict.fromkeys(TIFF, open_tiff),
    **dict.fromkeys(PICTURES, open_picture),
}
