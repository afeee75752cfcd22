"""AnnData, in an h5ad file or in memory: one matrix with a row a cell, beside the obs table."""

import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dasksim.core.block import Array
from dasksim.core.names import listed, match
from dasksim.errors import InputError
from dasksim.io.extras import require
from dasksim.io.headers import told_apart
from dasksim.io.tables.table import Options, Table
from dasksim.io.tables.typed import batch_rows, typed_table

#: More variables than this are genes, not the panel of a cytometer.
LARGEST_PANEL = 500
#: What converters of FCS files keep in ``var``; and channels that only a cytometer has.
_FCS_KEYWORD = re.compile(r"channel|\$?pn[nsbr]", re.IGNORECASE)
_FCS_CHANNEL = re.compile(
    r"""(.*[\W_])? (time|event|[fs]sc|t[lm]sw) ([\W_].*)? | (?-i:.*[a-z]Time)
    | hdr-.* | fl\d+-[ahw] | [a-z]{1,2}\d{2,3}di""",
    re.IGNORECASE | re.VERBOSE,
)


class _Annotated(NamedTuple):
    """The annotations, the names of the matrices, and a way to open one without loading it."""

    title: str
    obs: Any
    var: Any
    layers: list[str]
    obsm: list[str]
    matrix: Callable[[str], AbstractContextManager[Any]]


def open_h5ad(path: Path, options: Options) -> tuple[Table, Options]:
    """The table, and the options with a matrix's name turned into the names of its columns."""
    anndata = require("anndata", "h5ad", path)
    import h5py

    # The warnings are about repeated names, and old layouts, which it reads well.
    with warnings.catch_warnings(action="ignore"), h5py.File(path) as file:
        if isinstance(file["obs"], h5py.Group):
            obs, var = (anndata.io.read_elem(file[key]) for key in ("obs", "var"))
            layers, obsm = (
                [*["X"] * ("X" in file), *file.get("layers", ())],
                [*file.get("obsm", ())],
            )
            found = _Annotated(str(path), obs, var, layers, obsm, partial(_stored, path))
        else:  # from before anndata 0.7, which only its own reader can piece together
            found = _annotated(str(path), anndata.read_h5ad(path))
    return _table(found, options)


def open_anndata(cells: Any, options: Options) -> tuple[Table, Options]:
    """As `open_h5ad`, for an AnnData in memory or backed."""
    return _table(_annotated("the AnnData", cells), options)


def _annotated(title: str, cells: Any) -> _Annotated:
    def matrix(key: str) -> AbstractContextManager[Any]:
        if key == "X":
            return nullcontext(cells.X)
        return nullcontext(cells.layers[key] if key in cells.layers else cells.obsm[key])

    has_x = "X" in cells.file if cells.isbacked else cells.X is not None
    layers = [*["X"] * has_x, *filter(None, cells.layers)]
    return _Annotated(title, cells.obs, cells.var, layers, list(cells.obsm), matrix)


@contextmanager
def _stored(path: Path, key: str) -> Iterator[Any]:
    import anndata.io
    import h5py

    with closing(h5py.File(path)) as file:
        element = next(file[p] for p in (f"layers/{key}", f"obsm/{key}", key) if p in file)
        if isinstance(element, h5py.Dataset):
            yield element
        elif "indptr" in element:
            yield anndata.io.sparse_dataset(element)
        else:  # a data frame
            yield anndata.io.read_elem(element)


def _table(cells: _Annotated, options: Options) -> tuple[Table, Options]:
    cytometry = len(cells.var) <= LARGEST_PANEL and (
        any(_FCS_KEYWORD.fullmatch(str(key)) for key in cells.var.columns)
        or any(_FCS_CHANNEL.fullmatch(str(name)) for name in cells.var.index)
    )
    key, options = _chosen_matrix(cells, options, cytometry)
    names, markers = _variables(cells, key)
    # An obs column that copies a gene is hidden, or that name would be ambiguous.
    hidden = set(names) - {options.by, options.weight, *options.labels}
    obs = cells.obs.loc[:, [column not in hidden for column in cells.obs.columns]]

    def chunks(wanted: list[int]) -> Iterator[list[Any] | Array]:
        inside = sorted({column for column in wanted if column < len(names)})
        with cells.matrix(key) as matrix:
            for rows, values in _dense_batches(matrix, inside):
                if wanted == inside:
                    yield values.T
                    continue
                found = dict(zip(inside, values.T, strict=True))
                yield [found[c] if c in found else obs.iloc[rows, c - len(names)] for c in wanted]

    table = typed_table(cells.title, [*names, *obs.columns], chunks, range(len(names)))
    if any(markers):
        table = replace(table, aliases=markers + [""] * len(obs.columns))
    if len(cells.var) <= LARGEST_PANEL and key in cells.layers:
        return replace(table, cytometry=cytometry, explicit=True), options
    return replace(table, usual=table.numeric, explicit=True), options


def _chosen_matrix(cells: _Annotated, options: Options, cytometry: bool) -> tuple[str, Options]:
    keys = sorted({*cells.layers, *cells.obsm})
    layer, columns = options.layer, options.columns
    if layer is None and columns is not None and len(columns) == 1 and columns[0] in keys:
        layer, columns = columns[0], None
    if layer is None and columns is None and options.by is not None and not cytometry:
        raise InputError(
            f"{cells.title}: say which values are the coordinates: one of the matrices "
            f"{listed(keys)} with layer= (--layer), or some of the genes "
            f"{listed(list(cells.var.index), 8)} with columns= (--columns)"
        )
    [place] = match([layer or "X"], keys, cells.title, "layer")
    return keys[place], replace(options, columns=columns)


def _variables(cells: _Annotated, key: str) -> tuple[list[str], list[str]]:
    """The names of a matrix's columns, and their markers if ``var`` gives any."""
    if key in cells.layers:
        markers = cells.var.get("marker", cells.var.get("$PnS", ()))
        stated = [marker.strip() if isinstance(marker, str) else "" for marker in markers]
        return told_apart(list(map(str, cells.var.index))), stated
    with cells.matrix(key) as matrix:
        if len(matrix.shape) != 2:
            raise InputError(f"{cells.title}: {key!r} has shape {matrix.shape}, not a row a cell")
        numbered = (f"{key}_{column}" for column in range(matrix.shape[1]))
        return told_apart(list(map(str, getattr(matrix, "columns", numbered)))), []


def _dense_batches(matrix: Any, columns: list[int]) -> Iterator[tuple[slice, Array]]:
    """Some columns of a dense, sparse, stored or Dask matrix, a run of rows at a time."""
    count, width = matrix.shape
    wanted: Any = slice(None) if len(columns) == width else columns
    if getattr(matrix, "format", None) == "csc":  # each run of rows would scan all of it
        matrix, wanted, width = matrix[:, wanted].tocsr(), slice(None), len(columns)
    if getattr(matrix, "format", None) == "csr":  # which is mostly zeros
        width = max(len(columns), width // 16)
    step = batch_rows(max(1, width))
    for start in range(0, count, step):
        rows = slice(start, min(start + step, count))
        part = getattr(matrix, "iloc", matrix)[rows]
        part = getattr(part, "iloc", part)[:, wanted]
        part = part.compute() if hasattr(part, "compute") else part
        yield rows, part.toarray() if hasattr(part, "toarray") else np.asarray(part)
