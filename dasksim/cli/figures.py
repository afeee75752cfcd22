"""What the commands that draw have in common."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from dasksim.cli import outputs
from dasksim.cli.options import overwrite, together

options = together(
    click.option("-o", "--output", required=True, metavar="PATH", help="A .png, .svg or .pdf."),
    click.option("--label", metavar="NAME", help="Colour the sets by this label."),
    click.option("--shape", metavar="NAME", help="Show a second label by the markers' shapes."),
    overwrite,
)


@contextmanager
def drawing_to(output: str, overwrite: bool) -> Iterator[Any]:
    """`dasksim.plot`, once the output is known to be writable. What it draws is then saved."""
    path = outputs.check_output(output, (".png", ".svg", ".pdf"), overwrite)
    try:
        from dasksim import plot
    except ImportError as error:
        raise click.ClickException(str(error)) from error
    import matplotlib.pyplot as plt

    yield plot
    with outputs.atomically(path, overwrite) as draft:
        plt.savefig(draft, dpi=150)
    plt.close()
