"""Users' files and data frames as collections."""

from dasksim.readers.files import read, read_files
from dasksim.readers.frames import from_dataframe
from dasksim.readers.table import Options

__all__ = ["Options", "from_dataframe", "read", "read_files"]
