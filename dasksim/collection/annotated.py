"""An AnnData into a collection."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from dasksim.collection import Collection
from dasksim.collection.naming import RESERVED
from dasksim.collection.reading import Reading, Report
from dasksim.core.arrays import is_anndata
from dasksim.core.names import match
from dasksim.errors import InputError
from dasksim.io.h5ad import LARGEST_PANEL, open_anndata
from dasksim.io.tables.table import Options

#: Most columns that vary within a set already do so in this many cells.
_FIRST_CELLS = 4096


def from_anndata(
    adata: Any,
    by: Any,
    layer: str | None = None,
    columns: Sequence[Any] | None = None,
    labels: Sequence[Any] | None = None,
    weight: Any = None,
) -> Collection:
    """Make a collection from an AnnData, with a set for each sample and a point for each cell.

    The matrix may be dense or sparse, in memory, backed or in Dask. It is read once, in batches,
    and only the chosen columns are made dense. Sets are sorted by name.

    Parameters
    ----------
    adata : AnnData
    by : name of an obs column
        Which set each cell belongs to.
    layer : str, optional
        ``"X"``, a layer, or an obsm key such as ``"X_pca"``. By default ``X``, if it has at most
        500 variables or ``columns`` chooses among them.
    columns : list of genes, markers or obs columns, optional
        By default all the matrix's, without a cytometer's clocks.
    labels : list of obs columns, optional
        By default every one that is constant within each set.
    weight : name of an obs column, optional

    Examples
    --------
    >>> import anndata, numpy as np, pandas as pd
    >>> obs = pd.DataFrame({"patient": ["p2", "p1", "p2"], "arm": ["b", "a", "b"]}, list("xyz"))
    >>> adata = anndata.AnnData(obs=obs, obsm={"X_pca": np.eye(3)})
    >>> sets = from_anndata(adata, by="patient", layer="X_pca")
    >>> sets.counts.tolist(), sets.labels["arm"].tolist()
    ([1, 2], ['a', 'b'])
    """
    if not is_anndata(adata):
        raise InputError(f"expected an AnnData, not {adata!r:.60}; dasksim.read reads an h5ad file")
    if by is None:
        raise InputError("by must name the obs column that says which set each cell belongs to")
    if layer is None and columns is None and 0 < adata.n_vars <= LARGEST_PANEL:
        layer = "X"
    options = Options(by, columns, weight, () if labels is None else labels, layer=layer)
    if labels is None:
        options = replace(options, labels=_constant_columns(adata, by))
    reading = Reading(options, Report())
    reading.add(*open_anndata(adata, options))
    sets = reading.collection()
    # What was done to the matrix in memory is not known.
    return replace(sets, preprocessing=replace(sets.preprocessing, reading=None))


def _constant_columns(adata: Any, by: Any) -> list[str]:
    """The obs columns that can be labels."""
    obs = adata.obs
    key = obs.columns[match([by], list(obs.columns), "the AnnData's obs")[0]]
    taken = {key, *RESERVED, *adata.var_names}
    names = [n for n in obs if isinstance(n, str) and n and n not in taken and n[:6] != "other_"]
    for cells in (obs.iloc[:_FIRST_CELLS], obs):
        groups = cells.groupby(key, observed=True, sort=False)
        names = [name for name in names if (groups[name].nunique(dropna=False) <= 1).all()]
    return names
