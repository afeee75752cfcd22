"""Sample sheets: a text table with a row for each set, and a column for each label."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

from dasksim.block import counted
from dasksim.errors import InputError
from dasksim.readers.dialect import examine, open_text, records
from dasksim.readers.grouping import filled
from dasksim.readers.paths import stem, suffix
from dasksim.readers.table import Options

#: Anything else stays text, such as the identifier 007.
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d+)?")


def read_sheet(path: Path, encoding: str, names: Collection[str], known: Collection[str]) -> Any:
    """A DataFrame indexed by the first column, where a file's name stands for that of its set."""
    import pandas as pd

    separator = examine(path, Options(header_line=1, encoding=encoding)).separator
    with open_text(path, encoding) as lines:
        header, *rows = (row for row in records(lines, separator) if row.filled)
    width = header.filled
    if width < 2 or len(set(header.cells[1:width]) - {""}) < width - 1:
        raise InputError(
            f"{path}, line {header.line}: a sheet's first column names the sets, and each "
            "further one is a label and needs a name of its own"
        )
    for row in rows:
        if row.filled > width:
            cells = counted(row.filled, "cell")
            raise InputError(f"{path}, line {row.line} has {cells} but the header has {width}")
    keys, *columns = zip(*((row.cells + [""] * width)[:width] for row in rows), strict=True)
    index = [key if key in names or suffix(key) not in known else stem(key) for key in keys]
    labels = dict(zip(header.cells[1:width], map(_typed, columns), strict=True))
    return pd.DataFrame(filled(labels), index)


def _typed(cells: tuple[str, ...]) -> list[Any]:
    if not all(map(_PLAIN_NUMBER.fullmatch, filter(None, cells))):
        return list(cells)
    return [(float if "." in cell else int)(cell) if cell else None for cell in cells]
