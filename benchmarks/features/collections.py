"""Making, reading, storing and transforming collections.

By hand, sets are a list of arrays, or three plain Zarr arrays (points in chunks of 1 MiB, counts
and names) that have no checksums or digests.
"""

import anndata
import dask.array as da
import flowio
import laspy
import numpy as np
import pandas as pd
import plyfile
import pyarrow as pa
import pyarrow.csv
import xarray
import zarr
from PIL import Image
from scipy.stats import rankdata

import dasksim
from benchmarks.features.answers import close, same, same_first, values
from benchmarks.features.race import Loop, Race, command, feature, fresh

AXES = list("abcdef")


def split(points, counts):
    return np.split(points, np.cumsum(counts)[:-1])


def ragged(count, rng, low=50, high=450, dims=8):
    counts = rng.integers(low, high + 1, count)
    return split(rng.normal(size=(counts.sum(), dims)), counts)


def joined(arrays):
    points = np.concatenate(arrays)
    assert np.isfinite(points).all()
    return points, np.array([len(each) for each in arrays])


def plain_write(arrays, path):
    points, counts = joined(arrays)
    group = zarr.create_group(path)
    chunks = 2**20 // points[0].nbytes, points.shape[1]
    group.create_array("points", data=points, chunks=chunks)
    group.create_array("counts", data=counts, chunks=(2**16,))
    group.create_array("names", data=np.arange(len(counts)), chunks=(2**16,))
    return group


def plain_open(path):
    group = zarr.open_group(path, mode="r")
    return group["points"], np.cumsum(np.r_[0, group["counts"][:]]), group["names"][:]


def both_stores(arrays, folder):
    plain_write(arrays, folder / "plain.zarr")
    dasksim.from_arrays(arrays).to_zarr(folder / "sets.zarr")
    return folder / "sets.zarr", folder / "plain.zarr"


def long_frame(rows, rng):
    names = np.array([f"s{number:03}" for number in range(min(200, rows // 20))])
    frame = pd.DataFrame(rng.normal(size=(rows, len(AXES))).round(6), columns=AXES)
    return frame.assign(sample=rng.choice(names, rows))


def sparse_images(shape, rng):
    return rng.integers(256, size=shape, dtype=np.uint8) * (rng.random(shape, np.float32) < 0.2)


def pixels(image):
    return np.argwhere(image), image[image > 0].astype(float)


def grouped(frame):
    return [group.to_numpy() for _, group in frame.groupby("sample")[AXES]]


@feature("`from_arrays`, {} sets of 50 to 450 x 8", 500, 5000)
def from_arrays(count, rng, folder):
    arrays = ragged(count, rng)
    return Race(
        {"function": lambda: dasksim.from_arrays(arrays)}, lambda: joined(arrays), same_first
    )


@feature("`from_arrays`, {} three-point sets", 10_000, 100_000)
def from_arrays_tiny_sets(count, rng, folder):
    arrays = ragged(count, rng, 3, 3, 2)
    return Race(
        {"function": lambda: dasksim.from_arrays(arrays)}, lambda: joined(arrays), same_first
    )


@feature("`from_ragged`, {} sets", 500, 5000)
def from_ragged(count, rng, folder):
    points, counts = joined(ragged(count, rng))
    return Race(
        {"function": lambda: dasksim.from_ragged(points, counts)},
        lambda: (np.isfinite(points).all(), split(points, counts)),
        lambda found, expected: same(found, expected[1]),
    )


@feature("`from_images`, {} of 28 x 28", 2000, 20_000)
def from_images(count, rng, folder):
    images = sparse_images((count, 28, 28), rng)
    separate = list(images)
    return Race(
        {
            "stack": lambda: dasksim.from_images(images),
            "list": lambda: dasksim.from_images(separate),
        },
        lambda: [pixels(image) for image in images],
        same_pixels,
    )


def same_pixels(found, expected):
    places, ink = map(np.concatenate, zip(*expected, strict=True))
    close(np.c_[values(found), found.weights], np.c_[places, ink])


@feature("`from_dataframe`, {} shuffled rows x 6", 100_000, 1_000_000)
def from_dataframe(rows, rng, folder):
    import dask.dataframe as dd

    frame = long_frame(rows, rng)
    lazy = dd.from_pandas(frame, npartitions=4)
    return Race(
        {
            "pandas": lambda: dasksim.from_dataframe(frame, "sample", AXES),
            "Dask": lambda: list(dasksim.from_dataframe(lazy, "sample", AXES)),
        },
        {"pandas": lambda: grouped(frame), "Dask": lambda: grouped(lazy.compute())},
    )


def reading(given, by_hand, folder, **options):
    """`read` beside ``by_hand``, and `dasksim pack` beside storing what that gives."""
    flags = [f"--{key}={','.join(np.atleast_1d(value))}" for key, value in options.items()]
    return Race(
        {
            "function": lambda: dasksim.read(given, **options),
            "command line": lambda: command("pack", given, "-o", fresh(folder), *flags),
        },
        {"function": by_hand, "command line": lambda: plain_write(by_hand(), fresh(folder))},
    )


@feature("One CSV file, {} shuffled rows x 6", 80_000, 800_000)
def read_long_csv(rows, rng, folder):
    path = folder / "long.csv"
    options = pyarrow.csv.WriteOptions(quoting_style="none")
    pyarrow.csv.write_csv(pa.Table.from_pandas(long_frame(rows, rng)), path, options)
    return reading(path, lambda: grouped(pd.read_csv(path)), folder, by="sample", columns=AXES)


@feature("One Parquet file, {} shuffled rows x 6", 80_000, 800_000)
def read_parquet(rows, rng, folder):
    long_frame(rows, rng).to_parquet(path := folder / "long.parquet")
    return reading(path, lambda: grouped(pd.read_parquet(path)), folder, by="sample", columns=AXES)


def reading_folder(arrays, suffix, save, load, folder):
    (files := folder / "files").mkdir()
    for number, array in enumerate(arrays):
        save(files / f"{number:05}{suffix}", array)
    return reading(files, lambda: [load(path) for path in sorted(files.iterdir())], folder)


@feature("{} CSV files of 20 to 300 rows", 1000, 10_000)
def read_small_csv(count, rng, folder):
    def save(path, points):
        pyarrow.csv.write_csv(pa.table(list(points.round(6).T), AXES), path)

    arrays = ragged(count, rng, 20, 300, 6)
    return reading_folder(arrays, ".csv", save, lambda path: pd.read_csv(path).to_numpy(), folder)


@feature("{} NPY files", 200, 2000)
def read_npy(count, rng, folder):
    return reading_folder(ragged(count, rng), ".npy", np.save, np.load, folder)


@feature("{} FCS files of 20,000 events x 6", 5, 50)
def read_fcs(count, rng, folder):
    def save(path, points):
        with path.open("wb") as file:
            flowio.create_fcs(file, points.ravel().tolist(), AXES)

    def load(path):
        return flowio.FlowData(str(path)).as_array()

    return reading_folder(rng.random((count, 20_000, 6)), ".fcs", save, load, folder)


@feature("{} PLY scans of 30,000 points", 10, 100)
def read_ply(count, rng, folder):
    def save(path, points):
        vertices = np.rec.fromarrays(points.T, names=list("xyz"))
        plyfile.PlyData([plyfile.PlyElement.describe(vertices, "vertex")]).write(path)

    def load(path):
        vertices = plyfile.PlyData.read(path)["vertex"]
        return np.column_stack([vertices[axis] for axis in "xyz"])

    return reading_folder(rng.random((count, 30_000, 3), np.float32), ".ply", save, load, folder)


@feature("{} LAS scans of 30,000 points", 5, 50)
def read_las(count, rng, folder):
    def save(path, points):
        scan = laspy.create()
        scan.x, scan.y, scan.z = points.T
        scan.write(path)

    arrays = 100 * rng.random((count, 30_000, 3))
    return reading_folder(arrays, ".las", save, lambda path: laspy.read(path).xyz, folder)


@feature("{} PNG images of 64 x 64", 100, 1000)
def read_png(count, rng, folder):
    def save(path, image):
        Image.fromarray(image).save(path)

    def load(path):
        with Image.open(path) as image:
            return pixels(np.asarray(image))[0]

    return reading_folder(sparse_images((count, 64, 64), rng), ".png", save, load, folder)


@feature("One h5ad file, {} cells x 6", 20_000, 200_000)
def read_h5ad(rows, rng, folder):
    frame = long_frame(rows, rng).rename(index=str)
    anndata.AnnData(frame[AXES], frame[["sample"]]).write_h5ad(path := folder / "cells.h5ad")

    def by_hand():
        cells = anndata.read_h5ad(path)
        return [
            cells.X[each] for each in cells.obs.groupby("sample", observed=True).indices.values()
        ]

    return reading(path, by_hand, folder, by="sample", layer="X")


def storing(arrays, folder):
    ours, plain = both_stores(arrays, folder)

    def plain_read():
        points, offsets, names = plain_open(plain)
        return points[:], offsets, names

    return Race(
        {
            "`to_zarr`": lambda: dasksim.from_arrays(arrays).to_zarr(fresh(folder)),
            "open, read all": lambda: dasksim.open_zarr(ours).points.compute(),
        },
        {"`to_zarr`": lambda: plain_write(arrays, fresh(folder)), "open, read all": plain_read},
        {"`to_zarr`": same, "open, read all": same_first},
    )


@feature("A store of {} sets of 50 to 450 x 8", 600, 6000)
def store_usual(count, rng, folder):
    return storing(ragged(count, rng), folder)


@feature("A store of {} three-point sets", 10_000, 100_000)
def store_tiny_sets(count, rng, folder):
    return storing(ragged(count, rng, 3, 3, 2), folder)


@feature("A store of two sets of {} x 3 among 1,000 of 50", 200_000, 2_000_000)
def store_huge_sets(size, rng, folder):
    counts = ([50] * 500 + [size]) * 2
    return storing(split(rng.normal(size=(sum(counts), 3)), counts), folder)


@feature("Append five sets to a store of {}", 10_000, 100_000)
def store_append(count, rng, folder):
    ours, plain = both_stores(ragged(count, rng, 3, 9, 2), folder)
    more = ragged(5, rng, 3, 9, 2)

    def plain_append():
        group, (points, counts) = zarr.open_group(plain), joined(more)
        group["points"].append(points)
        group["counts"].append(counts)
        names = group["names"]
        names.append(names.shape[0] + np.arange(len(more)))
        return group

    def same_end(found, expected):  # the sides were timed different numbers of times
        close(*(values(each)[-sum(map(len, more)) :] for each in (found, expected)))

    return Race(
        {"`append=True`": lambda: dasksim.from_arrays(more).to_zarr(ours, append=True)},
        plain_append,
        same_end,
    )


def same_steps(found, loop):
    same(found, [loop.step(k) for k in range(loop.count)])


@feature("Parts of a store of {} sets of 5 to 60 x 4", 10_000, 100_000)
def store_parts(count, rng, folder):
    ours, plain = both_stores(ragged(count, rng, 5, 60, 4), folder)
    sets, (points, offsets, names) = dasksim.open_zarr(ours), plain_open(plain)
    order = rng.permutation(count)
    few, index = order[: max(3, count // 500)], pd.Index(names)

    def one(position):
        return points[offsets[position] : offsets[position + 1]]

    def shuffled():
        flat = points[:]
        return np.concatenate([flat[offsets[i] : offsets[i + 1]] for i in order.tolist()])

    return Race(
        {
            "one set": lambda: sets[3],
            "`sel` of 0.2%": lambda: list(sets.sel(few)),
            "all, shuffled": lambda: sets[order].points.compute(),
            "iterate": lambda: list(sets),
        },
        {
            "one set": lambda: one(3),
            "`sel` of 0.2%": Loop(lambda i: one(index.get_loc(few[i])), len(few)),
            "all, shuffled": shuffled,
            "iterate": lambda: np.split(points[:], offsets[1:-1]),
        },
        dict.fromkeys(["one set", "all, shuffled", "iterate"], same)
        | {"`sel` of 0.2%": same_steps},
    )


@feature("Transform and read {} sets of 50 to 450 x 8", 400, 4000)
def transforms(count, rng, folder):
    arrays = ragged(count, rng)
    sets = dasksim.from_arrays(arrays)

    def sampled(points):
        return points[rng.choice(len(points), 40, replace=False)]

    def standardized(points):
        return (points - points.mean(axis=0)) / points.std(axis=0)

    def ranked(points):
        return (rankdata(points, axis=0) - 1) / (len(points) - 1)

    def each(function):
        return lambda: np.concatenate([function(points) for points in arrays])

    def whole(function):
        return lambda: function(np.concatenate(arrays))

    def both_are_samples(*sides):
        for side in sides:
            for sample, points in zip(side.reshape(count, 40, -1), arrays, strict=True):
                assert np.isin(points[:, 0], sample[:, 0]).sum() == 40

    jobs = {
        "`map`": (lambda: sets.map(np.arcsinh), each(np.arcsinh)),
        "`subsample`": (lambda: sets.subsample(40), each(sampled)),
        "mean-variance": (lambda: sets.normalize("mean-variance"), whole(standardized)),
        "the same by set": (
            lambda: sets.normalize("mean-variance", scope="set"),
            each(standardized),
        ),
        "rank": (lambda: sets.normalize("rank"), whole(ranked)),
        "rank by set": (lambda: sets.normalize("rank", scope="set"), each(ranked)),
    }
    return Race(
        {name: lambda lazy=lazy: lazy().points.compute() for name, (lazy, _) in jobs.items()},
        {name: by_hand for name, (_, by_hand) in jobs.items()},
        dict.fromkeys(jobs, same) | {"`subsample`": both_are_samples},
    )


@feature("`to_xarray` of a store of {} sets", 10_000, 100_000)
def to_xarray(count, rng, folder):
    ours, plain = both_stores(ragged(count, rng, 3, 9, 2), folder)

    def by_hand():
        points, offsets, names = plain_open(plain)
        flat = ("point", "coordinate"), da.from_zarr(points)
        return xarray.Dataset({"points": flat, "counts": ("set", np.diff(offsets))}, {"set": names})

    return Race({"store": lambda: dasksim.open_zarr(ours).to_xarray()}, by_hand)
