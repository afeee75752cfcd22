"""Storing and reading collections of usual and awkward shapes, beside plain Zarr arrays.

python -m benchmarks.collection [SCALE]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import zarr

import dasksim
from benchmarks.timing import header, row, timed


def shapes(scale):
    """A title, the sets' sizes and the dimension."""
    yield "400 sets of 256 x 128", [256] * int(400 * scale), 128
    yield "100,000 sets of 3 x 2", [3] * int(100_000 * scale), 2
    large = [int(2_000_000 * scale)]
    yield "two sets of 2,000,000 x 3 among 1,000 of 50", ([50] * 500 + large) * 2, 3


def plain_write(arrays, path):
    points = np.concatenate(arrays)
    chunks = 2**20 // points[0].nbytes, points.shape[1]
    return zarr.create_array(path, data=points, chunks=chunks)


def measure(title, counts, dims, folder):
    rng = np.random.default_rng(0)
    offsets = np.cumsum([0, *counts])
    arrays = np.split(rng.normal(size=(offsets[-1], dims)), offsets[1:-1])
    chosen = rng.choice(len(counts), min(200, len(counts)), replace=False)
    store = folder / "sets.zarr"
    writing, sets = timed(lambda: dasksim.from_arrays(arrays).to_zarr(store))
    plain_writing, plain = timed(lambda: plain_write(arrays, folder / "plain.zarr"))
    reads = [
        lambda: dasksim.open_zarr(store).points.compute(),
        lambda: zarr.open_array(folder / "plain.zarr")[:],
        lambda: sets[chosen].points.compute(),
        lambda: [plain[offsets[index] : offsets[index + 1]] for index in chosen],
    ]
    row(title, writing, plain_writing, *(timed(read, 2)[0] for read in reads))


def main(scale=1):
    tasks = "Write", "Open and read all", "Read 200 at random"
    header("Float64 sets; seconds", *(title for task in tasks for title in (task, "Zarr")))
    for shape in shapes(float(scale)):
        with tempfile.TemporaryDirectory() as folder:
            measure(*shape, Path(folder))


if __name__ == "__main__":
    main(*sys.argv[1:])
