"""Awkwardly shaped all-pairs jobs, through each interface, beside a hand-written POT loop.

python -m benchmarks.shapes [WORD]     (only the rows whose name has that word)
"""

import sys
import tempfile
import uuid
from functools import partial
from pathlib import Path

import numpy as np

import dasksim
from benchmarks.cluster import cluster, into_store, lazily
from benchmarks.timing import header, pot_pair, row, timed

rng = np.random.default_rng(0)


def sets_of(*counts):
    return [rng.normal(size=(count, 3)) for count in counts]


JOBS = {
    "tiny: 3 sets of 10 points": lambda: (sets_of(*[10] * 3), None),
    "tiny: 20 sets of 20 points": lambda: (sets_of(*[20] * 20), None),
    "usual: 300 sets of 20-80 points": lambda: (sets_of(*rng.integers(20, 80, 300)), None),
    "query: 1 against 100,000 sets of 20": lambda: (sets_of(20), sets_of(*[20] * 100_000)),
    "three: 100,000 three-point sets against 50": lambda: (
        sets_of(*[3] * 100_000),
        sets_of(*[3] * 50),
    ),
    "huge: two sets of 4,000 among 300 of 20": lambda: (sets_of(*([20] * 150 + [4000]) * 2), None),
}


def by_hand(sets, others):
    """Seconds for the loop on one core, from a sample of the pairs of each size."""
    columns = sets if others is None else others
    total = 0.0
    for rows_like, columns_like in ((r, c) for r in by_size(sets) for c in by_size(columns)):
        same = others is None and rows_like[0] is columns_like[0]
        pairs = len(rows_like) * (len(columns_like) - same) / (2 if others is None else 1)
        sample = int(min(pairs, 300))
        for _ in range(sample):
            i = rng.integers(len(rows_like))
            j = (i + 1) % len(columns_like) if same else rng.integers(len(columns_like))
            total += timed(partial(solve, rows_like[i], columns_like[j]))[0] * pairs / sample
    return total


def by_size(sets):
    groups = [[s for s in sets if (len(s) > 1000) == large] for large in (False, True)]
    return [group for group in groups if group]


def solve(x, y):
    return pot_pair(x, np.full(len(x), 1 / len(x)), y, np.full(len(y), 1 / len(y)))


def on_threads(sides, folder):
    stored = [
        dasksim.from_arrays(side).to_zarr(folder / f"{uuid.uuid4().hex}.zarr")
        for side in sides
        if side is not None
    ]
    shuffled = [side[rng.permutation(len(side))] for side in stored]
    runs = lazily(*sides), lazily(*stored), lazily(*shuffled), into_store(folder, *stored)
    return [seconds for seconds, _ in runs]


def main(folder, word):
    jobs = {name: make() for name, make in JOBS.items() if word in name}
    on_threads((sets_of(10, 10, 2000, 2000), None), folder)
    solve(*sets_of(5, 5))
    times = {name: [by_hand(*sides), *on_threads(sides, folder)] for name, sides in jobs.items()}
    header("Seconds", "POT loop", "Lists", "Stored", "Shuffled", "Into a store", "Lists, cluster")
    with cluster():
        lazily(sets_of(*[2000] * 4))
        for name, sides in jobs.items():
            row(name.partition(": ")[2], *times[name], lazily(*sides)[0])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary), "".join(sys.argv[1:]))
