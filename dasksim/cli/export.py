"""``dasksim export``."""

import click

from dasksim.cli import options, result_file


@click.command()
@click.argument("store")
@click.option("-o", "--output", required=True, metavar="PATH", help="A .csv, .npy or .parquet.")
@result_file.options
@options.overwrite
def export(
    store: str, output: str, long: bool, variables: list[str] | None, overwrite: bool
) -> None:
    """Write the finished result in STORE as the file that pairwise would write.

    It is read a row of tiles at a time, so it need not fit in memory.

    \b
    Examples:
      dasksim export out.zarr -o distances.csv
      dasksim export out.zarr -o pairs.parquet --variables distance
    """
    import dasksim

    file = result_file.ResultFile(output, long, overwrite, variables)
    result = dasksim.open_result(store)
    file.write(result[list(file.variables([*map(str, result.data_vars)]))])
