"""AnnData files: one matrix of a value a cell and gene (or component), beside the obs table."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from dasksim.core.names import listed
from dasksim.errors import InputError
from dasksim.io.extras import require
from dasksim.io.formats import check_layer
from dasksim.io.tables.table import Options, Table
from dasksim.io.tables.typed import batch_rows, typed_table


def open_h5ad(path: Path, options: Options) -> tuple[Table, Options]:
    """The table, and the options with a matrix's name turned into the names of its columns."""
    with warnings.catch_warnings(action="ignore"):  # about old layouts, which it reads well
        cells = require("anndata", "h5ad", path).read_h5ad(path, backed="r")
    matrices = {**cells.obsm, **cells.layers, **({"X": cells.X} if "X" in cells.file else {})}
    keys = sorted(filter(None, matrices))
    layer, columns = options.layer, options.columns
    if layer is None and columns is not None and len(columns) == 1 and columns[0] in keys:
        layer, columns = columns[0], None
    if layer is None and columns is None and options.by is not None:
        raise InputError(
            f"{path}: say which columns are the coordinates, with columns= (--columns). The "
            f"candidates are the matrices {listed(keys)}, and the genes "
            f"{listed(list(cells.var_names), 8)}"
        )
    layer = check_layer(path, layer or "X", keys)
    matrix = matrices[layer]
    if hasattr(matrix, "columns"):
        names, matrix = list(matrix.columns), matrix.to_numpy()
    elif layer in cells.obsm:
        names = [f"{layer}_{column}" for column in range(matrix.shape[1])]
    else:
        names = list(cells.var_names)

    def chunks(wanted: list[int]) -> Iterator[list[Any]]:
        inside = [column for column in wanted if column < len(names)]
        step = batch_rows(len(names))
        try:
            for start in range(0, cells.n_obs, step):
                part = matrix[start : start + step][:, inside]
                dense = part.toarray() if hasattr(part, "toarray") else part
                found = dict(zip(inside, dense.T, strict=True))
                obs = cells.obs.iloc[start : start + step]
                yield [found[c] if c in found else obs.iloc[:, c - len(names)] for c in wanted]
        finally:
            cells.file.close()

    table = typed_table(str(path), [*names, *cells.obs.columns], chunks, range(len(names)))
    return replace(table, usual=table.numeric, explicit=True), replace(options, columns=columns)
