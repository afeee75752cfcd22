"""Compare two sets of a million points from a Zarr store, on workers with little memory.

    python examples/million_points.py
    python examples/million_points.py --points 50000000 --tolerance 0.02

The sets are made and stored a chunk at a time, so no process ever holds one whole. The store, of
48 bytes for each of --points, goes in a temporary folder.
"""

import argparse
import tempfile
import time
from pathlib import Path

import dask.array as da

import dasksim


def make_store(path: Path, points: int) -> None:
    """A cloud, and another in which a fifth of the points have drifted away."""
    rng = da.random.default_rng(0)
    before, after = (rng.normal(size=(points, 3), chunks=(250_000, 3)) for _ in range(2))
    drifted = rng.random((points, 1), chunks=(250_000, 1)) < 0.2
    dasksim.from_arrays({"before": before, "after": after + 2.0 * drifted}).to_zarr(path)


def main(points: int, tolerance: float) -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        dasksim.local_client(2, memory_limit="500MB"),
    ):
        make_store(Path(folder, "clouds.zarr"), points)
        sets = dasksim.open_zarr(Path(folder, "clouds.zarr"))

        start = time.perf_counter()
        proven = dasksim.compare(sets.sel("before"), sets.sel("after"), tolerance=tolerance)
        report("within the tolerance", proven, start)

        start = time.perf_counter()
        small = dasksim.hypercluster(sets, clusters=1000)
        report("1,000 hyperclusters", dasksim.compare(small[0], small[1]), start)


def report(method: str, found, start: float) -> None:
    print(
        f"{method:<21} d_S = {found.distance:.4f}, proven in [{found.lower:.4f}, "
        f"{found.upper:.4f}], {time.perf_counter() - start:.1f} s"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--points", type=int, default=1_000_000, help="in each set")
    parser.add_argument("--tolerance", type=float, default=0.01)
    main(**vars(parser.parse_args()))
