"""A result as an AnnData, for scanpy and its kin."""

from typing import Any

import pandas as pd
import xarray as xr

from dasksim.api.results import labels_of
from dasksim.core.grid import DIMS
from dasksim.errors import InputError


def to_anndata(result: xr.Dataset | xr.DataArray) -> Any:
    """An AnnData with an observation for each set.

    Parameters
    ----------
    result : Dataset or DataArray
        A collection against itself, from `pairwise`, `open_result`, `per_coordinate` or
        `dasksim.stats.corrected`. It is computed if it is lazy.

    Returns
    -------
    anndata.AnnData
        ``obs`` has the labels and ``counts``, ``obsp["distances"]`` the matrix, and ``obsp`` the
        other matrices by their names: from `per_coordinate`, one ``distances_<coordinate>``
        each. ``uns["dasksim"]`` has the settings.

    Examples
    --------
    >>> import dasksim
    >>> sets = dasksim.from_arrays({"a": [0, 2, 3], "b": [0, 2, 4]}, labels={"arm": ["x", "y"]})
    >>> adata = to_anndata(dasksim.pairwise(sets))
    >>> adata.obs.columns.tolist(), adata.obsp["distances"].round(3).tolist()
    (['arm', 'counts'], [[0.0, 0.2], [0.2, 0.0]])
    """
    try:
        from anndata import AnnData
    except ImportError as error:
        raise InputError("to_anndata needs anndata: pip install 'dasksim[h5ad]'") from error

    result = _checked(result).compute()
    labels = labels_of(result["set"])
    names = pd.Index([str(name) for name in labels.pop("set")], object)
    obs = pd.DataFrame(labels, names)
    obs = obs.astype({name: "category" for name in obs if labels[name].dtype.kind in "OU"})
    obsp = {}
    for name, variable in result.data_vars.items():
        key = "distances" if name == "distance" or len(result) == 1 else str(name)
        if variable.dims == DIMS[:1]:
            obs[name] = variable.values
        elif "coordinate" in variable.dims:
            for layer in variable.transpose("coordinate", *DIMS):
                # HDF5 and Zarr would take a slash, as in "CD3/CD4", for a folder.
                obsp[f"{key}_{layer['coordinate'].item()}".replace("/", "_")] = layer.values.copy()
        elif variable.ndim == 2:
            obsp[key] = variable.transpose(*DIMS).values.copy()
    return AnnData(obs=obs, obsp=obsp, uns={"dasksim": dict(result.attrs)})


def _checked(result: Any) -> xr.Dataset:
    if isinstance(result, xr.DataArray):
        result = result.to_dataset(name=result.name or "distance", promote_attrs=True)
    if not isinstance(result, xr.Dataset) or not set(DIMS) <= set(result.dims):
        raise InputError(
            f"to_anndata takes a matrix of sets, such as dasksim.pairwise(sets), not this "
            f"{type(result).__name__}"
        )
    if not result.indexes["set"].equals(result.indexes["other"]):
        raise InputError("to_anndata needs a collection compared with itself, in one order")
    return result
