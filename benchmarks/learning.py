"""The comparators, CDistance and the estimators on one core, beside what a user would write.

python -m benchmarks.learning

A peer's loop is timed on a sample of the pairs. The rows of real data need DASKSIM_DATA.
"""

import dask
import numpy as np
from scipy.spatial import procrustes
from scipy.spatial.distance import directed_hausdorff
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import dasksim
from benchmarks.timing import data_folder, header, pot_pair, row, timed
from benchmarks.workloads import pixels, ragged
from dasksim import learn

RNG = np.random.default_rng(0)


def scipy_hausdorff(x, y):
    return max(directed_hausdorff(x, y)[0], directed_hausdorff(y, x)[0])


def pot_distance(x, y):
    return np.divide(*pot_pair(x, np.full(len(x), 1 / len(x)), y, np.full(len(y), 1 / len(y))))


def loop(function, sets, budget=0.4):
    """The seconds of a loop over one triangle, and the values of the pairs that were timed."""
    pairs, times, values = RNG.permutation(np.transpose(np.triu_indices(len(sets), 1))), [], {}
    for i, j in pairs[:2000]:
        seconds, values[i, j] = timed(lambda i=i, j=j: function(sets[i], sets[j]))
        times.append(seconds)
        if sum(times) > budget:
            break
    return np.mean(times) * len(pairs), values


def comparator(name, measure, peer, sets):
    sets = [np.asarray(points, float) for points in sets]
    ours, found = timed(lambda: dasksim.pairwise(sets, measure=measure).distance.values, 2)
    theirs, expected = loop(peer, sets)
    np.testing.assert_allclose([found[pair] for pair in expected], [*expected.values()], atol=1e-12)
    row(f"{measure}, {name}", ours, theirs, theirs / ours)


def comparators():
    header("All pairs", "dasksim, s", "SciPy loop, s", "Ratio")
    for shape in (20, 30, 2), (1000, 30, 2), (60, 5000, 3), (3, 200_000, 3):
        name = "{:,} sets of {:,} x {}".format(*shape)
        comparator(name, "hausdorff", scipy_hausdorff, RNG.normal(size=shape))
    if data_folder():
        real = {
            "500 MNIST digits": pixels("digits/mnist.npz", "test_images", 500),
            "100 ETH-80 images": ragged("eth80/eth80_dense_sift.npz")[::4],
            "100 ModelNet shapes": ragged("clouds/modelnet10_voxels.npz")[::4],
        }
        for name, sets in real.items():
            comparator(name, "hausdorff", scipy_hausdorff, [points for points, _ in sets])
    shapes = RNG.normal(size=(500, 68, 3))
    comparator("500 sets of 68 x 3", "procrustes", lambda x, y: procrustes(x, y)[2], shapes)


def grid_search(count):
    """The peer solves the matrix once with POT, and searches on that."""
    sets, classes = list(RNG.normal(size=(count, 30, 2))), np.arange(count) % 2
    model = make_pipeline(learn.KernelTransformer(), SVC(kernel="precomputed"))
    learn.forget()
    ours, _ = timed(lambda: GridSearchCV(model, {"svc__C": [1, 10, 100]}).fit(sets, classes))
    kernel = model[0].fit_transform(sets)
    search, _ = timed(lambda: GridSearchCV(model[1], {"C": [1, 10, 100]}).fit(kernel, classes))
    theirs = search + loop(pot_distance, sets)[0]
    row(f"grid search of 15 fits, {count:,} sets of 30 x 2", ours, theirs, theirs / ours)


def clusterings(count):
    points = RNG.normal(size=(count, 2))
    first, second = (np.digitize(points @ way, [-1, -0.3, 0.3, 1]) for way in ([1, 0], [0.9, 0.4]))
    ours, _ = timed(lambda: dasksim.cdistance(points, first, second), 2)
    clusters = [(points[first == i], points[second == j]) for i, j in np.ndindex(5, 5)]
    theirs, _ = timed(lambda: [pot_distance(*pair) for pair in clusters])
    row(f"cdistance, {count:,} points in 5 clusters", ours, theirs, theirs / ours)


if __name__ == "__main__":
    dask.config.set(scheduler="sync")
    comparators()
    header("Task", "dasksim, s", "With POT, s", "Ratio")
    pot_distance(np.eye(2), np.ones((2, 2)))
    for count in 300, 3000:
        clusterings(count)
    for count in 100, 1000:
        grid_search(count)
