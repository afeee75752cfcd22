"""``dasksim pack``."""

from typing import Any

import click

from dasksim.cli import inputs, options


@click.command()
@click.argument("files", nargs=-1, required=True)
@click.option("-o", "--output", required=True, metavar="STORE", help="A folder or URL to write.")
@inputs.options
@options.seed
@options.overwrite
@click.option("--append", is_flag=True, help="Add the sets to the store if it exists.")
def pack(
    files: tuple[str, ...],
    output: str,
    seed: int,
    overwrite: bool,
    append: bool,
    **reading: Any,
) -> None:
    """Read FILES, folders or globs into a stored collection.

    Each file is one set, unless --by names a column that tells the sets apart. Reads CSV, TSV
    and XYZ (gzipped too), Parquet, NPY, NPZ, PLY, LAS, LAZ, FCS, LMD, h5ad and greyscale images.
    The store remembers the transforms, and repeats them on files that are appended to it or
    compared with it.

    \b
    Examples:
      dasksim pack scans/ -o scans.zarr
      dasksim pack 'plate1/*.fcs' --compensate --columns CD3,CD4 --arcsinh 150 -o plates.zarr
      dasksim pack 'plate2/*.fcs' -o plates.zarr --append
      dasksim pack cells.csv --by sample --columns x,y --labels donor -o cells.zarr
      dasksim pack atlas.h5ad --by patient --layer X_pca -o atlas.zarr
    """
    from dasksim.collection import open_zarr
    from dasksim.collection.storing import holds_sets
    from dasksim.io.stores.location import locate

    if overwrite and append:
        raise click.UsageError("--overwrite and --append exclude each other")
    exists = holds_sets(locate(output), replacing=overwrite or append)  # refuse before reading
    onto = open_zarr(output) if exists and append else None
    [sets] = inputs.load(files, seed=seed, onto=onto, **reading)
    click.echo(sets.to_zarr(output, overwrite=overwrite, append=append))
