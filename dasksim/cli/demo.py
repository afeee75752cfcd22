"""``dasksim demo``."""

import itertools
import math
import os
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import click

from dasksim.cli import cluster, options

if TYPE_CHECKING:
    import xarray as xr

    from dasksim.collection import Collection


@click.command()
@click.option(
    "--sets", "count", type=click.IntRange(10, 1797), default=1797, help="How many digits to use."
)
@click.option("--workers", type=click.IntRange(1), help="[default: one for each core, up to 8]")
@options.progress
def demo(count: int, workers: int | None, progress: bool) -> None:
    """Compare scikit-learn's handwritten digits, as weighted point sets, on a local cluster."""
    import numpy as np
    from dask.system import CPU_COUNT
    from sklearn.datasets import load_digits

    import dasksim

    digits = load_digits()
    sets = dasksim.from_images(digits.images[:count], labels={"digit": digits.target[:count]})
    click.echo(
        f"{count:,} handwritten digits, each a set of about {sets.counts.mean():.0f} pixels "
        "weighted by their ink."
    )
    with (
        tempfile.TemporaryDirectory(prefix="dasksim-demo-") as folder,
        cluster.computing_on(workers or min(CPU_COUNT, 8), None),
    ):
        result = _solve(sets.to_zarr(f"{folder}/digits.zarr"), f"{folder}/distances.zarr", progress)
    nearest = np.where(np.eye(count, dtype=bool), np.inf, result.distance.values).argmin(axis=1)
    accuracy = np.mean(result.digit.values[nearest] == result.digit.values)
    click.echo(f"Nearest-neighbour accuracy: {accuracy:.1%} are closest to one of the same digit.")
    if find_spec("matplotlib"):
        _draw(result)


def _solve(sets: "Collection", store: str, progress: bool) -> "xr.Dataset":
    """All pairs, timed once everything is imported and compiled."""
    from dasksim import pairwise_to_zarr, prepare_cluster
    from dasksim.core.run import cores, current_client

    prepare_cluster(current_client())
    pairs = math.comb(len(sets), 2)
    click.echo(f"Solving {pairs:,} exact transport problems on {cores()} cores...")
    start = time.perf_counter()
    result = pairwise_to_zarr(sets, store=store, variables="distance", progress=progress)
    seconds = time.perf_counter() - start
    click.echo(f"Speed: {pairs / seconds:,.0f} pairs a second ({seconds:.1f} s in all).")
    return result.compute()


def _draw(result: "xr.Dataset") -> None:
    """Save a picture under the first name that is free."""
    from dasksim import plot

    names = (Path(f"dasksim-demo{f'-{n}' if n > 1 else ''}.png") for n in itertools.count(1))
    path = next(name for name in names if not os.path.lexists(name))
    try:
        plot.overview(result, by="digit").savefig(path, dpi=100)
    except OSError as error:
        click.echo(f"No picture, since {path} cannot be written here: {error.strerror}")
    else:
        click.echo(f"Picture: {path}")
