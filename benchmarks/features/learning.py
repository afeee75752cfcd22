"""Nearest sets, the other measures, the estimators and the plots, beside POT and SciPy loops."""

from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial import distance, procrustes
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier, sort_graph_by_row_values
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import dasksim
from benchmarks.features.answers import close, same
from benchmarks.features.race import Loop, Race, command, feature, fresh
from benchmarks.timing import pot_pair
from dasksim import learn, plot


def clouds(rng, count, points=30, dims=3):
    """Gaussian sets, each with its own centre and spread."""
    centres, spreads = rng.normal(0, 0.5, (count, 1, dims)), rng.uniform(0.5, 2, (count, 1, dims))
    return list(centres + spreads * rng.normal(size=(count, points, dims)))


def pot_costs(x, y):
    return pot_pair(x, np.full(len(x), 1 / len(x)), y, np.full(len(y), 1 / len(y)))


def by_pot(x, y):
    return np.divide(*pot_costs(x, y))


def pair_loop(function, sets, others=None):
    """A loop over a rectangle of pairs, or over one triangle. POT is loaded before it is timed."""
    function(sets[0], sets[-1])
    columns, n = others or sets, len(sets)

    def cell(at):
        return divmod(at, len(others)) if others else (at % n, (at // n + at + 1) % n)

    def step(at):
        i, j = cell(at)
        return function(sets[i], columns[j])

    return Loop(step, n * len(others) if others else n * (n - 1) // 2, cell)


def are_nearest(query, candidates):
    """A check of the first query's five distances, against all of its candidates."""

    def check(found, _):
        found = pd.read_csv(found) if isinstance(found, Path) else found
        least = np.sort([by_pot(query, each) for each in candidates])[:5]
        close(np.ravel(found["distance"])[:5], least)

    return check


def search(folder, *sides):
    stores = [fresh(folder) for _ in sides]
    for sets, store in zip(sides, stores, strict=True):
        dasksim.from_arrays(sets).to_zarr(store)
    ours = {
        "lazy": lambda: dasksim.nearest(*sides).compute(),
        "store": lambda: dasksim.nearest(*map(dasksim.open_zarr, stores)).compute(),
        "command": lambda: command("nearest", *stores, "-o", fresh(folder, ".csv")),
    }
    candidates = sides[1] if sides[1:] else sides[0][1:]
    return Race(ours, pair_loop(by_pot, *sides), are_nearest(sides[0][0], candidates))


@feature("`nearest`, {} sets of 30 x 3 among themselves", 500, 1580)
def nearest_self(size, rng, folder):
    return search(folder, clouds(rng, size))


@feature("`nearest`, one set among {} of 10 x 3", 10_000, 100_000)
def nearest_one(size, rng, folder):
    return search(folder, clouds(rng, 1, 10), clouds(rng, size, 10))


@feature("One row of `nearest`, {} sets of 30 x 3", 1000, 3160)
def nearest_row(size, rng, _folder):
    sets = clouds(rng, size)
    ours = {"lazy": lambda: dasksim.nearest(sets).isel(set=size // 2).compute()}
    query = sets[size // 2]
    others = [each for each in sets if each is not query]
    return Race(ours, pair_loop(by_pot, [query], others), are_nearest(query, others))


def comparison(measure, sets, by_hand):
    return Race({"lazy": lambda: dasksim.pairwise(sets, measure=measure).compute()}, by_hand)


@feature("`kantorovich`, {} sets of 30 x 3", 100, 316)
def kantorovich(size, rng, _folder):
    sets = clouds(rng, size)
    return comparison("kantorovich", sets, pair_loop(lambda x, y: pot_costs(x, y)[0], sets))


@feature("`hausdorff`, {} sets of 200 x 3", 100, 316)
def hausdorff(size, rng, _folder):
    def by_hand(x, y):
        return max(distance.directed_hausdorff(x, y)[0], distance.directed_hausdorff(y, x)[0])

    sets = clouds(rng, size, 200)
    return comparison("hausdorff", sets, pair_loop(by_hand, sets))


@feature("`directed-hausdorff`, {} sets of 200 x 3", 100, 316)
def directed_hausdorff(size, rng, _folder):
    sets = clouds(rng, size, 200)
    by_hand = pair_loop(lambda x, y: distance.directed_hausdorff(x, y)[0], sets, sets)
    return comparison("directed-hausdorff", sets, by_hand)


@feature("`procrustes`, {} sets of 68 x 3", 200, 632)
def procrustes_fit(size, rng, _folder):
    sets = clouds(rng, size, 68)
    return comparison("procrustes", sets, pair_loop(lambda x, y: procrustes(x, y)[2], sets))


@feature("`pyramid-match`, {} sets of 100 x 3", 200, 632)
def pyramid_match(size, rng, _folder):
    def histogram(points):
        levels = [np.insert(points // 2**level, 0, level, axis=1) for level in range(5)]
        cells, counts = np.unique(np.concatenate(levels), axis=0, return_counts=True)
        masses = counts / len(points) / 2 ** np.minimum(cells[:, 0] + 1, 4)  # 4 stands for the rest
        return dict(zip(map(bytes, cells), masses, strict=True))

    def mismatch(a, b):
        return 1 - sum(min(a[cell], b[cell]) for cell in a.keys() & b.keys())

    sets = clouds(rng, size, 100)
    binning = Loop(lambda at: histogram(sets[at]), size)
    matching = pair_loop(mismatch, [*map(histogram, sets)])
    return comparison("pyramid-match", sets, [binning, matching])


@feature("`bhattacharyya`, {} sets of 100 x 5", 300, 950)
def bhattacharyya(size, rng, _folder):
    def by_hand():
        means, spreads = np.mean(sets, axis=1), np.array([np.cov(x.T, ddof=0) for x in sets])
        own, matrix = np.linalg.slogdet(spreads)[1], np.zeros((size, size))
        for i in range(size):
            gaps, average = means[i:] - means[i], (spreads[i:] + spreads[i]) / 2
            apart = np.vecdot(gaps, np.linalg.solve(average, gaps[..., None])[..., 0])
            matrix[i, i:] = apart / 8 + np.linalg.slogdet(average)[1] / 2 - (own[i:] + own[i]) / 4
        return matrix + matrix.T

    sets = clouds(rng, size, 100, 5)
    return comparison("bhattacharyya", sets, by_hand)


@feature("`cdistance`, {} points in 5 clusters", 2000, 6300)
def cdistance(size, rng, _folder):
    points = rng.normal(size=(size, 2))
    labels = [np.digitize(points @ way, [-1, -0.3, 0.3, 1]) for way in ([1, 0], [0.9, 0.4])]
    clusters = [[points[each == label] for label in range(5)] for each in labels]
    ours = {"function": lambda: dasksim.cdistance(points, *labels)}

    def by_hand():
        import ot

        costs = np.array([[pot_costs(x, y)[0] for y in clusters[1]] for x in clusters[0]])
        p, q = (np.bincount(each) / size for each in labels)
        return ot.emd2(p, q, costs) / (p @ costs @ q)

    return Race(ours, by_hand)


def afresh(call):
    """An estimator's call with nothing remembered."""
    return {"estimator": lambda: learn.forget() or call()}


@feature("`DistanceTransformer`, {} sets of 30 x 3", 100, 316)
def distance_transformer(size, rng, _folder):
    sets = clouds(rng, size)
    ours = afresh(lambda: learn.DistanceTransformer().fit_transform(sets))
    return Race(ours, pair_loop(by_pot, sets))


@feature("`KernelTransformer`, 15 fits of a grid search on {} sets", 150, 474)
def kernel_transformer(size, rng, _folder):
    """By hand, the matrix is solved once and searched on."""
    sets, classes, tried = clouds(rng, size), np.arange(size) % 2, [1, 10, 100]
    model = make_pipeline(learn.KernelTransformer(), SVC(kernel="precomputed"))
    ours = afresh(lambda: GridSearchCV(model, {"svc__C": tried}).fit(sets, classes))
    kernel = learn.KernelTransformer().fit_transform(sets)
    tuning = partial(GridSearchCV(model[1], {"C": tried}).fit, kernel, classes)

    def check(found, cells):
        same(1 - kernel, cells)
        close(found.cv_results_["mean_test_score"], tuning().cv_results_["mean_test_score"])

    return Race(ours, [pair_loop(by_pot, sets), tuning], check)


@feature("`NeighborsClassifier`, 20 sets among {} of 30 x 3", 500, 5000)
def neighbors_classifier(size, rng, _folder):
    queries, sets, classes = clouds(rng, 20), clouds(rng, size), np.arange(size) % 2
    ours = afresh(lambda: learn.NeighborsClassifier().fit(sets, classes).predict(queries))
    voter = KNeighborsClassifier(metric="precomputed").fit(np.zeros((size, size)), classes)
    voting = partial(voter.predict, rng.random((20, size)))

    def check(found, _):
        close(found[:4], voter.predict([[by_pot(x, y) for y in sets] for x in queries[:4]]))

    return Race(ours, [pair_loop(by_pot, queries, sets), voting], check)


@feature("`neighbors_graph`, symmetric, {} sets", 10_000, 100_000)
def neighbors_graph(size, rng, _folder):
    def by_hand():
        starts = np.arange(size + 1) * 10
        graph = sparse.csr_matrix((near.distance.values.ravel(), index.ravel(), starts))
        return sort_graph_by_row_values(graph.maximum(graph.T), warn_when_not_sorted=False)

    near = dasksim.nearest(clouds(rng, 20), k=10).compute().isel(set=np.arange(size) % 20)
    index = (np.arange(size)[:, None] + rng.choice(size - 1, 10, replace=False) + 1) % size
    near = near.assign_coords(set=np.arange(size)).assign_attrs(candidates=size)
    near["index"].values = near["name"].values = index
    ours = {"function": lambda: learn.neighbors_graph(near, symmetric=True)}
    return Race(ours, by_hand, lambda found, expected: close(abs(found - expected).max(), 0))


def drawing(ours, by_hand, shown):
    """Race two pictures, in whose axes ``shown`` must find the same numbers."""

    def drawn(draw):
        figure, ax = plt.subplots()
        draw(ax=ax)
        figure.canvas.draw()
        plt.close(figure)
        return ax

    plt.switch_backend("agg")
    return Race(
        {"function": partial(drawn, ours)},
        partial(drawn, by_hand),
        lambda a, b: close(shown(a), shown(b)),
    )


@feature("`plot.matrix` in dendrogram order, {} sets", 700, 2200)
def plot_matrix(size, rng, _folder):
    def by_hand(ax):
        tree = hierarchy.linkage(distance.squareform(matrix), "average")
        order = hierarchy.leaves_list(tree)
        if size <= 500:
            hierarchy.dendrogram(tree, ax=ax.inset_axes((0, 1, 1, 0.1)))
        plt.colorbar(ax.imshow(matrix[np.ix_(order, order)]))

    matrix = distance.squareform(distance.pdist(rng.random((size, 5))))
    return drawing(partial(plot.matrix, matrix), by_hand, lambda ax: ax.images[0].get_array())


@feature("`plot.dendrogram`, {} sets", 120, 380)
def plot_dendrogram(size, rng, _folder):
    def by_hand(ax):
        tree = hierarchy.linkage(distance.squareform(matrix), "average")
        hierarchy.dendrogram(tree, ax=ax, orientation="right")

    matrix = distance.squareform(distance.pdist(rng.random((size, 5))))
    return drawing(partial(plot.dendrogram, matrix), by_hand, heights)


def heights(ax):
    lines = [line for each in ax.collections for line in each.get_segments()]
    return np.unique(np.concatenate(lines)[:, 0])


@feature("`plot.embedding`, {} sets", 500, 1580)
def plot_embedding(size, rng, _folder):
    def by_hand(ax):
        inner = matrix**2 - np.mean(matrix**2, axis=0)
        values, axes = np.linalg.eigh((inner.mean(axis=1, keepdims=True) - inner) / 2)
        places = axes[:, -2:] * np.sqrt(values[-2:])
        ax.scatter(*places.T)
        for name, place in enumerate(places if size <= 40 else ()):
            ax.annotate(name, place)

    matrix = distance.squareform(distance.pdist(rng.random((size, 5))))
    return drawing(partial(plot.embedding, matrix), by_hand, gaps)


def gaps(ax):
    return distance.pdist(ax.collections[0].get_offsets())


@feature("`plot.transport`, {} points a side", 500, 1580)
def plot_transport(size, rng, _folder):
    def by_hand(ax):
        import ot
        from matplotlib.collections import LineCollection

        rows, columns = ot.emd([], [], distance.cdist(x, y), numItermax=10**9).nonzero()
        ax.add_collection(LineCollection(np.stack([x[rows], y[columns]], axis=1)))
        ax.legend([ax.scatter(*x.T), ax.scatter(*y.T)], ["a", "b"])

    x, y = clouds(rng, 2, size, 2)
    return drawing(partial(plot.transport, x, y), by_hand, moves)


def moves(ax):
    return np.unique(np.reshape(ax.collections[0].get_segments(), (-1, 4)), axis=0)
