"""Which reader opens each kind of binary file that holds one table."""

from collections.abc import Callable
from pathlib import Path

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
    **dict.fromkeys((".parquet", ".pq"), open_parquet),
    **dict.fromkeys((".las", ".laz"), open_las),
    **dict.fromkeys((".tif", ".tiff"), open_tiff),
    **dict.fromkeys((".png", ".jpg", ".jpeg", ".bmp", ".pgm", ".gif"), open_picture),
}
FCS = (".fcs", ".lmd")
#: The kinds of file in which ``layer`` chooses an array.
LAYERED = (".h5ad", ".npz", ".tif", ".tiff")
