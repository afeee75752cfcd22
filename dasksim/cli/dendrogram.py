"""``dasksim dendrogram``."""

from typing import Any

import click

from dasksim.cli import options, outputs


@click.command()
@click.argument("store")
@click.option("-o", "--output", required=True, metavar="PATH", help="A .png, .svg or .pdf.")
@click.option("--label", metavar="NAME", help="Colour the sets by this label.")
@options.overwrite
def dendrogram(store: str, output: str, label: str | None, overwrite: bool) -> None:
    """Draw the sets of the result in STORE as a tree, by average linkage.

    \b
    Examples:
      dasksim pairwise samples/ -o out.zarr
      dasksim dendrogram out.zarr -o tree.png
    """
    import dasksim

    path = outputs.check_output(output, (".png", ".svg", ".pdf"), overwrite)
    try:
        from dasksim import plot
    except ImportError as error:
        raise click.ClickException(str(error)) from error
    figure: Any = plot.dendrogram(dasksim.open_result(store), by=label).figure
    with outputs.atomically(path, overwrite) as draft:
        figure.savefig(draft, dpi=150)
