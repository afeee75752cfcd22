"""Large sets on every core, beside MiniBatchKMeans and POT.

python -m benchmarks.reduction million|paper|clustering|bias|scans|cytometry|streaming [FOLDER]

Stores are written to FOLDER and reused, or else to a temporary folder. ``streaming`` needs 2.5 GB
there. ``scans`` and ``cytometry`` read the folder DASKSIM_DATA. BASELINE=0 skips the peer.
"""

import os
import sys
import tempfile
from functools import partial
from pathlib import Path

import dask.array as da
import numpy as np
from scipy.spatial import cKDTree

import dasksim
from benchmarks.timing import data_folder, header, peak_megabytes, pot_pair, row, timed

KINDS = "one distribution", "shifted by 0.3", "two mixtures"
MIXING = (0.3, 0.3, 0.2, 0.1, 0.1), (0.1, 0.2, 0.2, 0.2, 0.3)
CHUNK = 500_000


def interval(found):
    return f"[{float(found.lower):.4f}, {float(found.upper):.4f}]"


def draw(kind, side, count, dims, chunk=0):
    """Gaussian points; a mixture has five unit Gaussians whose centres have a spread of 3."""
    rng = np.random.default_rng([side, chunk])
    points = rng.normal(size=(count, dims))
    if kind == KINDS[2]:
        centres = 3 * np.random.default_rng(9).normal(size=(5, dims))
        return points + centres[rng.choice(5, count, p=MIXING[side])]
    return points + 0.3 * side * (kind == KINDS[1])


def stored(folder, kind, count, dims):
    """A store of two sets."""
    path = folder / f"{KINDS.index(kind)}-{count}-{dims}.zarr"
    if not path.exists():
        rows = min(count, CHUNK)
        points = da.map_blocks(
            lambda block_id: draw(kind, block_id[0] * rows // count, rows, dims, block_id[0]),
            chunks=((rows,) * (2 * count // rows), (dims,)),
            meta=np.empty((0, dims)),
        )
        dasksim.from_ragged(points, [count, count]).to_zarr(path)
    return path


def kmeans(points, clusters=2000):
    from sklearn.cluster import MiniBatchKMeans

    model = MiniBatchKMeans(clusters, n_init=1, random_state=0).fit(points)
    return model.cluster_centers_, np.bincount(model.labels_, minlength=clusters) / len(points)


def baseline(x, y):
    """The plain estimate as users make it today, from points that are already in memory."""
    (a, p), (b, q) = kmeans(x), kmeans(y)
    cost, naive = pot_pair(a, p, b, q)
    return cost / naive


def compare_stored(path, **options):
    sets = dasksim.open_zarr(path)
    return dasksim.compare(sets[0], sets[1], **options)


def warm():
    """Load every kernel in this process."""
    x, y = (draw(KINDS[0], side, 30_000, 3) for side in (0, 1))
    dasksim.compare(x, y, tolerance=0.02)


def million(folder, count=10**6, all_dims=(2, 3)):
    header("Sets", "Proven", "Seconds", "Baseline's estimate", "Baseline seconds", "Speed-up")
    for dims in all_dims:
        for kind in KINDS:
            path = stored(folder, kind, count, dims)
            seconds, found = timed(partial(compare_stored, path))
            peer, estimate = np.nan, np.nan
            if os.environ.get("BASELINE") != "0":
                sides = (np.asarray(each.points) for each in dasksim.open_zarr(path))
                peer, estimate = timed(partial(baseline, *sides))
            figures = f"{seconds:.2f}", f"{estimate:.4f}", f"{peer:.1f}", f"{peer / seconds:.0f}"
            row(f"{count:,} x {dims}, {kind}", interval(found), *figures)


def paper(folder):
    million(folder, 10**5, (2,))


def clustering(folder):
    header("Points", "Seconds", "MiniBatchKMeans seconds", "Speed-up", "Mean distance, ratio")
    for dims, kind in (2, KINDS[2]), (3, KINDS[0]), (10, KINDS[2]):
        x = draw(kind, 0, 10**6, dims)
        seconds, small = timed(partial(dasksim.hypercluster, x, clusters=2000))
        peer, (centres, _) = timed(partial(kmeans, x))
        ours, theirs = (cKDTree(c).query(x[-20_000:])[0].mean() for c in (small[0].points, centres))
        figures = f"{seconds:.3f}", f"{peer:.1f}", f"{peer / seconds:.0f}", f"{ours / theirs:.3f}"
        row(f"1,000,000 x {dims}, {'a mixture' if kind == KINDS[2] else 'a Gaussian'}", *figures)


def bias(folder):
    cases = (
        "Plain estimate",
        "Its interval",
        "Shifted by 1: exact",
        "Plain estimate",
        "Its interval",
    )
    header("Dimensions", "Exact, 1,000 points", "Exact", *cases)
    for dims in 2, 3, 10:
        x, y = (draw(KINDS[0], side, 10_000, dims) for side in (0, 1))
        cells = [f"{dasksim.distance(x[:1000], y[:1000]):.3f}"]
        for other in y, y + 1:
            plain = dasksim.compare(*dasksim.hypercluster([x, other], clusters=1000))
            cells += [f"{dasksim.distance(x, other):.3f}", f"{plain.distance:.3f}", interval(plain)]
        row(str(dims), *cells)


def real(name):
    with np.load(data_folder() / f"{name}.npz") as file:
        return dasksim.from_ragged(file["points"], np.diff(file["offsets"]), names=file["names"])


def all_pairs(sets):
    return dasksim.pairwise(sets).compute()


def scans(folder):
    header("Sets", "Pairs", "Seconds", "Intervals")
    for name in "clouds/isprs_lidar", "clouds/room_scans":
        seconds, result = timed(partial(all_pairs, real(name)))
        pairs = zip(*np.triu_indices(result.sizes["set"], 1), strict=True)
        found = [interval(result.isel(set=i, other=j)) for i, j in pairs]
        row(name, str(len(found)), f"{seconds:.2f}", ", ".join(found))


def cytometry(folder):
    from scipy.stats import spearmanr

    sets = real("cytometry/hipc_tcell")
    upper = np.triu_indices(len(sets), 1)
    header("Method", "Seconds", "Exact pairs", "Widest interval", "Less the defaults", "Ranks")
    methods = {
        "defaults": lambda: dasksim.pairwise_to_zarr(
            sets, store=folder / "hipc.zarr", overwrite=True
        ),
        "clusters=1000": lambda: all_pairs(dasksim.hypercluster(sets, clusters=1000)),
        "clusters=1000, shared": lambda: all_pairs(
            dasksim.hypercluster(sets, clusters=1000, shared=True)
        ),
    }
    proven = None
    for method, call in methods.items():
        seconds, result = timed(call)
        values, width = result.distance.values[upper], (result.upper - result.lower).values[upper]
        proven = values if proven is None else proven
        gaps = f"{(values - proven).min():+.3f} to {(values - proven).max():+.3f}"
        figures = f"{seconds:.1f}", f"{(width == 0).sum()} of {len(width)}", f"{width.max():.3f}"
        row(method, *figures, gaps, f"{spearmanr(values, proven).statistic:.4f}")


def streaming(folder, kinds=(KINDS[0], KINDS[2]), counts=(5 * 10**6, 5 * 10**7)):
    from distributed import Client

    paths = {(kind, n): stored(folder, kind, n, 3) for kind in kinds for n in counts}
    local = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with Client(n_workers=2, threads_per_worker=1, memory_limit="500MB", **local) as client:
        dasksim.prepare_cluster(client)
        compare_stored(stored(folder, KINDS[2], 10**5, 3), tolerance=0.02)
        workers = client.run(os.getpid)
        header("Sets", "Proven", "Seconds", "Peak of a worker", "Workers killed")
        for (kind, count), path in paths.items():
            seconds, found = timed(partial(compare_stored, path, tolerance=0.02))
            peaks = client.run(peak_megabytes)
            killed = len(set(workers.values()) - set(client.run(os.getpid).values()))
            figures = f"{seconds:.1f}", f"{max(peaks.values()):.0f} MB", str(killed)
            row(f"{count:,} x 3, {kind}", interval(found), *figures)


if __name__ == "__main__":
    sections = million, paper, clustering, bias, scans, cytometry, streaming
    section = {each.__name__: each for each in sections}[sys.argv[1]]
    warm()
    with tempfile.TemporaryDirectory() as scratch:
        section(Path(sys.argv[2] if len(sys.argv) > 2 else scratch))
