"""The two files of bounds beside an approximate matrix, such as out.lower.csv and out.upper.csv.

The user named only the matrix, so a file under such a name is replaced or removed only if its
content shows that it holds the bounds of the matrix that is being replaced.
"""

import csv
import itertools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

BOUNDS = ("lower", "upper")


def paths_beside(matrix: Path, number: int = 1) -> list[Path]:
    """The lower and upper bounds' names; a ``number`` past 1 is for when those are taken."""
    mark = f"-{number}" if number > 1 else ""
    return [matrix.with_suffix(f".{name}{mark}{matrix.suffix.lower()}") for name in BOUNDS]


def find_bounds(matrix: Path) -> list[Path]:
    """The files that hold the bounds of the ``matrix`` that is there now, or else free names."""
    candidates = (paths_beside(matrix, number) for number in itertools.count(1))
    return next(
        paths
        for paths in candidates
        if not any(map(os.path.lexists, paths)) or _are_bounds(matrix, *paths)
    )


def _are_bounds(matrix: Path, lower: Path, upper: Path) -> bool:
    if not matrix.is_file() or any(p.is_symlink() or not p.is_file() for p in (lower, upper)):
        return False
    approximate = False
    try:
        for rows in zip(_rows(lower), _rows(matrix), _rows(upper), strict=True):
            names, (low, middle, high) = zip(*rows, strict=True)
            if len(set(names)) > 1 or not low.shape == middle.shape == high.shape:
                return False
            if not (low <= high).all() or ((middle < low) | (middle > high)).any():
                return False
            approximate |= bool((low < high).any())
    except (OSError, EOFError, ValueError, TypeError, csv.Error):  # not a matrix that we wrote
        return False
    return approximate


def _rows(path: Path) -> Iterator[tuple[Any, Any]]:
    """Each row of a matrix's file, as its names and its values."""
    import numpy as np

    if path.suffix.lower() == ".npy":
        yield from ((None, row) for row in np.load(path, mmap_mode="r"))
        return
    with path.open(encoding="utf-8", newline="") as file:
        lines = csv.reader(file)
        yield tuple(next(lines, ())), np.empty(0)
        yield from ((name, np.array(cells, float)) for name, *cells in lines)
