"""Sample sheets: a text table with a row for each set, and a column for each label."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

from dasksim.core.block import counted
from dasksim.errors import InputError
from dasksim.io.paths import stem, suffix
from dasksim.io.tables.dialect import find_separator, open_text, records
from dasksim.io.tables.grouping import filled

#: Anything else stays text, such as the identifiers 007 and 1E5.
_PLAIN_NUMBER = re.compile(r"[-+]?(0|[1-9]\d{0,14})(\.\d+)?([eE][-+]\d+)?", re.ASCII)
_MISSING = ("", "na", "n/a", "nan")


def read_sheet(path: Path, encoding: str, names: Collection[str], known: Collection[str]) -> Any:
    """The rows for the sets ``names``, as a DataFrame. A file's name stands for its set's."""
    import pandas as pd

    def set_of(cell: str) -> str:
        return cell if cell in names or suffix(cell) not in known else stem(cell)

    with open_text(path, encoding) as file:
        lines = list(file)
    separator = find_separator([line for line in lines if line.strip()] or [","])
    rows = [row for row in records(iter(lines), separator) if row.filled]
    wanted = [row for row in rows if set_of(row.cells[0]) in names]
    if not wanted:
        raise InputError(f"{path} has no row that begins with a set's name, such as {min(names)!r}")
    widest = max(wanted, key=lambda row: row.filled)
    above = (row for row in rows if row.line < wanted[0].line and row.filled >= widest.filled)
    if (header := next(above, None)) is None:  # narrower lines are titles
        cells = counted(widest.filled, "cell")
        raise InputError(f"{path}, line {widest.line} has {cells}, but no header has as many")
    keys = header.cells[1 : header.filled]
    if not keys or len(set(keys) - {""}) < len(keys):
        raise InputError(
            f"{path}, line {header.line}: a sheet's first column names the sets, and each "
            "further one is a label and needs a name of its own"
        )
    labels = {
        key: _typed(["".join(row.cells[column : column + 1]) for row in wanted], separator)
        for column, key in enumerate(keys, 1)
    }
    return pd.DataFrame(filled(labels), [set_of(row.cells[0]) for row in wanted])


def _typed(cells: list[str], separator: str) -> list[Any]:
    texts = [cell.replace(",", ".") if separator == ";" else cell for cell in cells]
    texts = ["" if text.lower() in _MISSING else text for text in texts]
    if not any(texts) or not all(map(_PLAIN_NUMBER.fullmatch, filter(None, texts))):
        return cells
    return [
        (int if text.lstrip("+-").isdigit() else float)(text) if text else None for text in texts
    ]
