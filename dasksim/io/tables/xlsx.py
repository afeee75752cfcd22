"""Excel workbooks. A worksheet is written out as text, so that one set of rules reads both."""

import csv
import io
import shlex
from pathlib import Path
from typing import Any

from dasksim.core.names import folded, listed, match
from dasksim.errors import InputError
from dasksim.io.extras import require
from dasksim.io.tables.table import Options
from dasksim.io.tables.text import Text


def worksheets(path: Path, name: str | None = None) -> dict[str, Text]:
    """The worksheet of that name; by default, all that are visible and not empty."""
    calamine = require("python_calamine", "xlsx", path)
    with path.open("rb") as file, calamine.CalamineWorkbook.from_filelike(file) as book:
        sheets = [s for s in book.sheets_metadata if s.typ == calamine.SheetTypeEnum.WorkSheet]
        if name is None:
            sheets = [s for s in sheets if s.visible == calamine.SheetVisibleEnum.Visible]
        else:
            sheets = [sheets[match([name], [s.name for s in sheets], str(path), "worksheet")[0]]]
        contents = {
            s.name: _content(book.get_sheet_by_name(s.name, load_merged_cells=True)) for s in sheets
        }
    found = {key: Text(path, "utf-8", data, "\t") for key, data in contents.items() if data.strip()}
    if not found:
        raise InputError(f"{path} has no rows")
    return found


def table_of(path: Path, options: Options) -> Text:
    """The one worksheet that has rows of numbers, and the columns that the options name."""
    sheets, wanted = worksheets(path, options.layer), {folded(str(n)) for n in options.mentioned}
    if len(sheets) > 1:
        merits = {name: _merit(text, wanted) for name, text in sheets.items()}
        sheets = {name: sheets[name] for name in sheets if merits[name] == max(merits.values())}
    if len(sheets) > 1:
        raise InputError(
            f"{path} has the worksheets {listed(list(sheets))}; choose one with layer=, as in "
            f"--layer {shlex.quote(next(iter(sheets)))}"
        )
    return next(iter(sheets.values()))


def _merit(text: Text, wanted: set[str]) -> tuple[bool, bool]:
    rows = text.head(200).rows
    has_names = any(wanted <= set(map(folded, row.cells)) for row in rows)
    return has_names, any(row.numbers for row in rows)


def _content(sheet: Any) -> bytes:
    """Rows keep their numbers, and a cell that is merged downwards holds its value in each."""
    if sheet.start is None:
        return b""
    rows = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, right) in sheet.merged_cell_ranges or ():
        if left == right and left < len(rows[0]):
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]
    text, left = io.StringIO(), sheet.start[1]
    csv.writer(text, delimiter="\t").writerows(map(_cell, row[left:]) for row in rows)
    return text.getvalue().encode()


def _cell(value: Any) -> str:
    """Excel holds every number as a float."""
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)
