"""One pair and all pairs, beside a loop around POT."""

import atexit
from contextlib import ExitStack
from functools import cache, partial

import dask
import numpy as np
import ot
import pandas as pd
import zarr
from scipy.spatial.distance import cdist

import dasksim
from benchmarks.cluster import cluster
from benchmarks.features.answers import close, same, values
from benchmarks.features.race import Loop, Race, command, feature, fresh
from benchmarks.timing import pot_pair

COLUMNS = ["x", "y", "z"]


def draw(rng, count, dims=3):
    """Skewed points about a centre of their own."""
    return rng.gamma(3, size=(count, dims)) + rng.normal(size=dims)


def equal(points):
    return np.full(len(points), 1 / len(points))


def by_pot(x, y, metric="euclidean"):
    return np.divide(*pot_pair(x, equal(x), y, equal(y), metric))


def one_pair(x, y, metric="euclidean", **options):
    ours = partial(dasksim.distance, x, y, metric=metric, **options)
    return Race({"function": ours}, partial(by_pot, x, y, metric))


@feature("`distance`, {} points", 320, 1000)
def distance(count, rng, folder):
    x, y = draw(rng, count), draw(rng, count)
    frames = [pd.DataFrame(points, columns=COLUMNS) for points in (x, y)]
    files = [folder / "a.csv", folder / "b.csv"]
    for frame, file in zip(frames, files, strict=True):
        frame.to_csv(file, index=False)
    stored = dasksim.from_arrays([x, y]).to_zarr(fresh(folder))
    plain = [zarr.create_array(fresh(folder), data=points) for points in (x, y)]
    return Race(
        {
            "function": partial(dasksim.distance, x, y),
            "frames": partial(dasksim.distance, *frames),
            "store": lambda: dasksim.distance(stored[0], stored[1]),
            "command": partial(command, "compare", *files),
        },
        {
            "function": partial(by_pot, x, y),
            "frames": lambda: by_pot(*(frame[COLUMNS].to_numpy() for frame in frames)),
            "store": lambda: by_pot(*(array[:] for array in plain)),
            "command": lambda: by_pot(*(pd.read_csv(file).to_numpy() for file in files)),
        },
    )


@feature("`distance` on a line, {} points", 30_000, 300_000)
def line(count, rng, folder):
    x, y = draw(rng, count, 1)[:, 0], draw(rng, count, 1)[:, 0]

    def by_hand():
        ordered = np.sort(y)
        below, sums = np.searchsorted(ordered, x), np.r_[0, ordered.cumsum()]
        naive = np.mean(x * (2 * below - count) + sums[-1] - 2 * sums[below]) / count
        return ot.emd2_1d(x, y, metric="euclidean") / naive

    return Race({"function": partial(dasksim.distance, x, y)}, by_hand)


@feature("`distance`, both with an outlier at 1e9, {} points", 320, 1000)
def outlier(count, rng, folder):
    x, y = draw(rng, count), draw(rng, count)
    x[0, 0] = y[0, 0] = 1e9
    return one_pair(x, y)


@feature('`distance`, `solver="pot"`, {} points', 320, 1000)
def second_solver(count, rng, folder):
    return one_pair(draw(rng, count), draw(rng, count), solver="pot")


@feature("`distance` under a Python function, {} points", 64, 200)
def function(count, rng, folder):
    return one_pair(draw(rng, count), draw(rng, count), lambda u, v: abs(u - v).sum())


@feature("`transport`, {} points", 320, 1000)
def transport(count, rng, folder):
    x, y = draw(rng, count), draw(rng, count)
    return Race(
        {"function": partial(dasksim.transport, x, y)},
        lambda: ot.emd(equal(x), equal(y), cdist(x, y), numItermax=10**9, log=True),
        lambda ours, theirs: close(ours.plan.toarray(), theirs[0]),
    )


@cache
def client():
    """Two workers, which only the calls that ask for them use."""
    atexit.register((stack := ExitStack()).close)
    running = stack.enter_context(cluster())
    dask.config.set(scheduler="threads")
    return running


def loops(sets, others):
    """The POT loop, in a part for each two classes of size so that a sample misses none."""
    columns = sets if others is None else others

    def loop(left, right):
        within = others is None and left == right

        def cell(k):
            row, shift = k % len(left), k // len(left)
            return left[row], right[(row + shift + 1) % len(right) if within else shift]

        def step(k):
            i, j = cell(k)
            return by_pot(sets[i], columns[j])

        return Loop(step, len(left) * (len(right) - within) // (2 if others is None else 1), cell)

    return [loop(left, right) for left in _by_size(sets) for right in _by_size(columns)]


def _by_size(sets):
    is_large = np.array([len(each) > 1000 for each in sets])
    return [np.flatnonzero(mask).tolist() for mask in (~is_large, is_large) if mask.any()]


def all_pairs(rng, folder, sets, others=None):
    """By hand, a store is one plain Zarr array, and a cluster costs one empty task."""
    sides = [side for side in (sets, others) if side is not None]
    paths = [fresh(folder) for _ in sides]
    stored = [dasksim.from_arrays(s).to_zarr(path) for s, path in zip(sides, paths, strict=True)]
    orders = [rng.permutation(len(side)) for side in stored]
    shuffled = [side[order] for side, order in zip(stored, orders, strict=True)]
    plain = zarr.create_array(fresh(folder), data=np.concatenate(sides[-1]))
    matrix, workers = rng.random((len(sets), len(sides[-1]))), client()
    loop, read = loops(sets, others), lambda: plain[:]

    def unshuffled(found, expected):
        same(values(found)[np.ix_(orders[0].argsort(), orders[-1].argsort())], expected)

    race = Race(
        {
            "lazy, lists": lambda: dasksim.pairwise(*sides).compute(),
            "lazy, stored": lambda: dasksim.pairwise(*stored).compute(),
            "lazy, shuffled store": lambda: dasksim.pairwise(*shuffled).compute(),
            "lazy, lists, cluster": lambda: dasksim.pairwise(*sides).compute(scheduler=workers),
            "store": lambda: dasksim.pairwise_to_zarr(*stored, store=fresh(folder), progress=False),
            "command": lambda: command("pairwise", *paths, "-o", fresh(folder, ".csv")),
        },
        {
            "lazy, lists": loop,
            "lazy, stored": [read, loop],
            "lazy, shuffled store": [read, loop],
            "lazy, lists, cluster": [loop, lambda: workers.submit(int, pure=False).result()],
            "store": [read, loop, lambda: zarr.create_array(fresh(folder), data=matrix)],
            "command": [read, loop, lambda: pd.DataFrame(matrix).to_csv(fresh(folder, ".csv"))],
        },
    )
    return race._replace(check=race.each(same) | {"lazy, shuffled store": unshuffled})


@feature("`pairwise`, {} sets of 10 to 70 points", 150, 475)
def pairwise(count, rng, folder):
    return all_pairs(rng, folder, [draw(rng, size) for size in rng.integers(10, 70, count)])


@feature("one query against {} sets of 20", 10_000, 100_000)
def query(count, rng, folder):
    return all_pairs(rng, folder, [draw(rng, 20)], [draw(rng, 20) for _ in range(count)])


@feature("{} three-point sets against 20", 10_000, 100_000)
def three_points(count, rng, folder):
    sets = [draw(rng, 3) for _ in range(count + 20)]
    return all_pairs(rng, folder, sets[20:], sets[:20])


@feature("two sets of 3,000 points among {} of 20", 60, 600)
def two_huge(count, rng, folder):
    return all_pairs(rng, folder, [draw(rng, size) for size in ([20] * (count // 2) + [3000]) * 2])


def nothing_is_missing(result, gaps):
    assert not any(gaps)
    assert not np.isnan(values(result)).any()


@feature("a finished result of {} sets", 630, 2000)
def finished(count, rng, folder):
    """By hand, each variable is a plain Zarr array, and a resume looks in it for NaN."""
    sets, path = dasksim.from_arrays(rng.random((count, 2, 2))), fresh(folder)
    resume = partial(dasksim.pairwise_to_zarr, sets, store=path, progress=False)
    plain = {name: fresh(folder) for name in resume().data_vars}
    for name, variable in dasksim.open_result(path).compute().items():
        zarr.create_array(plain[name], data=variable.values)
    return Race(
        {"read distances": lambda: dasksim.open_result(path).distance.values, "resume": resume},
        {
            "read distances": lambda: zarr.open_array(plain["distance"])[:],
            "resume": lambda: [np.isnan(zarr.open_array(each)[:]).any() for each in plain.values()],
        },
        {"read distances": same, "resume": nothing_is_missing},
    )
