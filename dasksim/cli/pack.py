"""``dasksim pack``."""

import math
from typing import Any

import click

from dasksim.cli import inputs, options


@click.command()
@click.argument("files", nargs=-1, required=True)
@click.option("-o", "--output", required=True, metavar="STORE", help="A folder or URL to write.")
@inputs.options
@click.option("--subsample", type=click.IntRange(1), metavar="N", help="Keep N points of each set.")
@options.seed
@click.option(
    "--arcsinh",
    type=click.FloatRange(0, math.inf, min_open=True, max_open=True),
    metavar="COFACTOR",
    help="Store arcsinh(x / COFACTOR); often 5 for mass cytometry and 150 for flow.",
)
@options.overwrite
@click.option("--append", is_flag=True, help="Add the sets to the store if it exists.")
def pack(
    files: tuple[str, ...],
    output: str,
    subsample: int | None,
    seed: int,
    arcsinh: float | None,
    overwrite: bool,
    append: bool,
    **reading: Any,
) -> None:
    """Read FILES, folders or globs into a stored collection.

    Each file is one set, unless --by names a column that tells the sets apart. Reads CSV, TSV
    and XYZ (gzipped too), Parquet, NPY, NPZ, PLY, LAS, LAZ, FCS, h5ad and greyscale images.

    \b
    Examples:
      dasksim pack scans/ -o scans.zarr
      dasksim pack 'plate1/*.fcs' --columns CD3,CD4,CD8 --arcsinh 150 -o plates.zarr --append
      dasksim pack cells.csv --by sample --columns x,y --labels donor -o cells.zarr
      dasksim pack atlas.h5ad --by patient --layer X_pca -o atlas.zarr
    """
    import numpy as np

    from dasksim.collection.storing import holds_sets
    from dasksim.io.stores.location import locate

    if overwrite and append:
        raise click.UsageError("--overwrite and --append exclude each other")
    holds_sets(locate(output), replacing=overwrite or append)  # refuse before reading
    [sets] = inputs.load(files, **reading)
    if subsample:
        sets = sets.subsample(subsample, seed=seed)
    if arcsinh:
        sets = sets.map(lambda points: np.arcsinh(points / arcsinh))
    click.echo(sets.to_zarr(output, overwrite=overwrite, append=append))
