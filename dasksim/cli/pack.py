"""``dasksim pack``: files into a stored collection."""

from typing import Any

import click

from dasksim.cli import inputs, options


@click.command()
@click.argument("files", nargs=-1, required=True)
@click.option("-o", "--output", required=True, metavar="STORE", help="A folder or URL to write.")
@inputs.options
@options.overwrite
@click.option("--append", is_flag=True, help="Add the sets to the store if it exists.")
def pack(
    files: tuple[str, ...], output: str, overwrite: bool, append: bool, **reading: Any
) -> None:
    """Read FILES, folders or globs into a stored collection.

    Each file is one set, unless --by names a column that tells the sets apart. Reads CSV, TSV
    and XYZ (gzipped too), Parquet, NPY, NPZ, PLY, LAS, LAZ, FCS, h5ad and greyscale images.

    \b
    Examples:
      dasksim pack scans/ -o scans.zarr
      dasksim pack 'plate1/*.fcs' --columns CD3,CD4,CD8 -o plates.zarr --append
      dasksim pack cells.csv --by sample --columns x,y --labels donor -o cells.zarr
      dasksim pack atlas.h5ad --by patient --layer X_pca -o atlas.zarr
    """
    from dasksim.collection.storing import holds_sets
    from dasksim.store.location import locate

    if overwrite and append:
        raise click.UsageError("--overwrite and --append exclude each other")
    holds_sets(locate(output), replacing=overwrite or append)  # refuse before reading
    click.echo(inputs.load(*files, **reading).to_zarr(output, overwrite=overwrite, append=append))
