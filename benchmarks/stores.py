"""What stores cost: the main jobs from a store into a store, bulk reads and writes, and tiny calls.

python -m benchmarks.stores
"""

import tempfile
import uuid
from pathlib import Path

import dask
import numpy as np

import dasksim
from benchmarks.cluster import into_store, real_sets, small_sets
from benchmarks.timing import header, row, timed


def best(call, repeats=3):
    return min(timed(call)[0] for _ in range(repeats))


def main(folder):
    def fresh():
        return folder / uuid.uuid4().hex

    header("Job", "In memory, s", "Store to store, s")
    for name, sets in {
        "400 MNIST digits": real_sets("MNIST", 400),
        "100 ETH-80 images": real_sets("ETH-80", 100),
        "2,000 sets of 10 points": small_sets(2000),
    }.items():
        stored = sets.to_zarr(fresh())
        into_store(folder, stored[:6])
        in_memory = best(lambda sets=sets: dasksim.pairwise(sets).compute(), 1)
        row(name, in_memory, best(lambda stored=stored: into_store(folder, stored), 2))
    result = max(folder.iterdir(), key=lambda path: path.stat().st_mtime)

    rng = np.random.default_rng(0)
    header("Collection", "Write, ms", "Open and read all, ms", "Read one set, ms")
    for name, counts, dims in (
        ("5 sets of 50 to 450 x 8", rng.integers(50, 450, 5), 8),
        ("6,000 such sets", rng.integers(50, 450, 6000), 8),
        ("Two sets of 2,000,000 x 3 among 1,000", [2_000_000] * 2 + [50] * 1000, 3),
    ):
        sets = dasksim.from_ragged(rng.normal(size=(sum(counts), dims)), counts)
        stored = sets.to_zarr(path := fresh())
        write = best(lambda sets=sets: sets.to_zarr(fresh()))
        read = best(lambda path=path: dasksim.open_zarr(path).points.compute())
        row(name, 1e3 * write, 1e3 * read, 1e3 * best(lambda stored=stored: stored[-1], 20))
    header("Result", "Open and read all, ms")
    row("2,000 sets", 1e3 * best(lambda: dasksim.open_result(result).compute()))


if __name__ == "__main__":
    dask.config.set({"dasksim.progress": False})
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
