"""The statistics: how often they err, their power on real cohorts, and their speed.

python -m benchmarks.stats null | correction | counts | power | speed
"""

import io
import sys

import dask
import numpy as np
from scipy.stats import spearmanr, wasserstein_distance

import dasksim
from benchmarks.timing import data_folder, header, row, timed
from dasksim import stats

COHORTS = 400


def cells(rng, count, dims, shift=0.0, spread=1.0):
    """A sample of three overlapping kinds of cell, in an order that is not random."""
    centres = 2 * np.random.default_rng(dims).normal(size=(3, dims)) / dims**0.25
    kinds = np.sort(rng.choice(3, count, p=[0.6, 0.3, 0.1]))
    return centres[kinds] + shift + spread * rng.normal(size=(count, dims))


def null_cohort(rng, dims, design):
    """Twenty sets whose arms differ tenfold in count and in nothing else, with the options."""
    arm = np.arange(20) < (4 if design == "4 small against 16 large" else 10)
    shifts, spreads, labels, options = np.zeros((20, dims)), np.ones(20), {"arm": arm}, {}
    if design == "donors vary":
        shifts = rng.normal(0, 0.2, (20, dims))
    elif design == "adjusted for site":  # seven in ten of the small sets are from the noisier site
        labels["site"] = site = np.where(np.arange(20) % 10 < 7, arm, ~arm)
        shifts, spreads, options = shifts + 0.5 * site[:, None], 1 + 0.3 * site, {"adjust": "site"}
    elif design == "adjusted for age":
        labels["age"] = age = arm + rng.normal(size=20)
        shifts, options = shifts + 0.1 * age[:, None], {"adjust": "age"}
    elif design == "paired within donor":
        labels["donor"] = donor = np.arange(20) % 10
        shifts, options = rng.normal(0, 0.5, (10, dims))[donor], {"strata": "donor"}
    counts = np.where(arm, 50, 500)
    arrays = [cells(rng, *each) for each in zip(counts, [dims] * 20, shifts, spreads, strict=True)]
    return dasksim.from_arrays(arrays, labels=labels), options


def group_pvalue(seed, dims, design, **more):
    sets, options = null_cohort(np.random.default_rng([seed, dims]), dims, design)
    return stats.group_test(sets, "arm", permutations=999, seed=seed, **options, **more).pvalue


def pair_pvalue(seed, dims, weighted):
    rng = np.random.default_rng([seed, dims])
    a, b = (
        dasksim.PointSet(cells(rng, n, dims), rng.lognormal(size=n) / n if weighted else None)
        for n in (20, 200)
    )
    return stats.two_sample_test(a, b, permutations=199, seed=seed, progress=False).pvalue


def rejected(pvalue, *args, trials=COHORTS, **options):
    found = [[pvalue(seed, d, *args, **options) for seed in range(trials)] for d in (7, 30)]
    return [f"{np.mean(np.array(each) <= 0.05):.1%}" for each in found]


def null():
    """How often each test finds a difference at 0.05 where there is none."""
    header("Test", "Design", "7-D", "30-D")
    designs = "one population", "4 small against 16 large", "donors vary"
    for design in (*designs, "adjusted for site", "adjusted for age", "paired within donor"):
        row("`group_test`", design, *rejected(group_pvalue, design, progress=False))
    row("`two_sample_test`", "20 points against 200", *rejected(pair_pvalue, False))
    row("`two_sample_test`", "the same, with log-normal masses", *rejected(pair_pvalue, True))
    naive = rejected(group_pvalue, designs[0], trials=20, size="all", progress=False)
    row("PERMANOVA on `pairwise`", "one population; 20 cohorts", *naive)


def hipc():
    data = np.load(data_folder() / "cytometry/hipc_tcell.npz")
    labels = {"donor": data["label_names"][data["labels"]], "site": data["site"]}
    return np.split(data["points"], data["offsets"][1:-1]), data["names"], labels, data["columns"]


def correction(trials=200):
    """Bias within one population, and how often the error covers the mean over all trials."""
    counts = [100, 100, 300, 1000, 100, 1000]  # the last two are of the second population
    populations = {
        f"{dims}-D mixture": lambda rng, d=dims: [
            cells(rng, n, d, shift=(k > 3) * d**-0.5, spread=1 + 0.2 * (k > 3))
            for k, n in enumerate(counts)
        ]
        for dims in (2, 7, 30)
    }
    if data_folder():
        tubes = hipc()[0]
        populations["two HIPC tubes"] = lambda rng: [
            *np.split(tubes[0][rng.choice(len(tubes[0]), 1500, False)], np.cumsum(counts[:3])),
            *np.split(tubes[3][rng.choice(len(tubes[3]), 1100, False)], [100]),
        ]
    pairs = {
        "same, 100 and 100": (0, 1),
        "same, 100 and 1,000": (0, 3),
        "same, 300 and 1,000": (2, 3),
    }
    pairs |= {"different, 100 and 100": (0, 4), "different, 1,000 and 1,000": (3, 5)}
    header("Points", "Populations and counts", "Mean", "Spread (1.96 sd)", "Mean error", "Covered")
    for name, draw in populations.items():
        found = [
            stats.corrected(draw(np.random.default_rng(seed)), seed=seed, progress=False)
            for seed in range(trials)
        ]
        distances, errors = (np.array([r[v].values for r in found]) for v in ("distance", "error"))
        for pair, (i, j) in pairs.items():
            values, error = distances[:, i, j], errors[:, i, j]
            covered = np.mean(np.abs(values - values.mean()) <= error)
            figures = values.mean(), 1.96 * values.std(), error.mean()
            row(name, pair, *(f"{figure:.4f}" for figure in figures), f"{covered:.1%}")


def counts(cohorts=60):
    """The correlation of a set's mean distance with its count, which says nothing of its donor."""
    header("Dimensions", "`pairwise`", "`corrected`")
    for dims in 7, 30:
        found = []
        for seed in range(cohorts):
            rng = np.random.default_rng([seed, dims])
            sizes = np.geomspace(50, 500, 15).astype(int)
            sets = [cells(rng, size, dims, rng.normal(0, 0.1, dims)) for size in sizes]
            results = dasksim.pairwise(sets), stats.corrected(sets, seed=seed, progress=False)
            found.append([spearmanr(r.distance.values.sum(axis=1), sizes)[0] for r in results])
        means, errors = np.mean(found, axis=0), np.std(found, axis=0) / cohorts**0.5
        row(dims, *(f"{m:.2f} ± {e:.2f}" for m, e in zip(means, errors, strict=True)))


def thinned_hipc(seed):
    """The 15 tubes, cut at random to between 400 and 6,000 cells."""
    (tubes, names, labels, columns), rng = hipc(), np.random.default_rng(seed)
    sizes = rng.permutation(np.geomspace(400, 6000, len(tubes)).round().astype(int))
    arrays = [rng.permutation(tube)[:size] for tube, size in zip(tubes, sizes, strict=True)]
    return dasksim.from_arrays(arrays, names=names, labels=labels, columns=columns.tolist())


def aml():
    data = np.load(data_folder() / "cytometry/aml_cytodx.npz")
    labels = {"diagnosis": data["label_names"][data["labels"]]}
    names, columns = data["names"], data["columns"].tolist()
    arrays = np.split(data["points"], data["offsets"][1:-1])
    return dasksim.from_arrays(arrays, names=names, labels=labels, columns=columns)


def power(seeds=10):
    """Real differences are still found."""
    pvalues, matched = [], []
    for seed in range(seeds):
        sets = thinned_hipc(seed)
        pvalues.append(stats.group_test(sets, "donor", "site", seed=seed, progress=False).pvalue)
        distances = stats.corrected(sets, seed=seed, progress=False).distance.values
        nearest = (distances + np.diag(np.full(len(sets), np.inf))).argmin(axis=1)
        matched.append(np.sum(sets.labels["donor"][nearest] == sets.labels["donor"]))
    header("Cohort", "Question", "Outcome")
    cohort = f"HIPC, 15 tubes cut to 400-6,000 cells in {seeds} ways"
    row(cohort, "Donor, adjusted for site", f"p of {max(pvalues):.2g} at most")
    row(cohort, "Is the nearest tube of the same donor?", f"{sum(matched)} of {15 * seeds}")
    found = stats.group_test(aml(), "diagnosis", progress=False)
    row("FlowCAP-II, 20 tubes of 500 cells", "AML against normal", f"p = {found.pvalue:.2g}")
    cut = np.random.default_rng(0).permutation(hipc()[0][0])[:12_000]
    pieces, by = [*np.split(cut[:3000], 6), *np.split(cut[3000:], 6)], [500] * 6 + [1500] * 6
    for size, question in ("all", "Small against large, on `pairwise`"), (None, "By `group_test`"):
        found = stats.group_test(pieces, by, size=size, progress=False)
        row("One HIPC tube, cut into 6 x 500 and 6 x 1,500", question, f"p = {found.pvalue:.2g}")


def patients(count=30, dims=30):
    """An AnnData of patients with 500 to 8,000 cells, in two arms that differ a little."""
    import anndata
    import pandas as pd

    rng = np.random.default_rng(0)
    sizes = rng.permutation(np.geomspace(500, 8000, count).round().astype(int))
    shifts = rng.normal(0, 0.1, (count, dims)) + 0.5 * np.outer(
        np.arange(count) % 2, np.arange(dims) < 2
    )
    points = np.concatenate([cells(rng, n, dims, s) for n, s in zip(sizes, shifts, strict=True)])
    patient = np.repeat(np.arange(count), sizes)
    obs = {
        "patient": [f"P{p:02}" for p in patient],
        "arm": np.where(patient % 2, "case", "control"),
    }
    frame = pd.DataFrame(obs, np.arange(len(points)).astype(str))
    return anndata.AnnData(obs=frame, obsm={"X_pca": points.astype(np.float32)})


def five_lines(adata):
    from dasksim import plot

    sets = dasksim.from_anndata(adata, by="patient", layer="X_pca", labels=["arm"])
    test = stats.group_test(sets, by="arm", progress=False)
    distances = stats.corrected(sets, progress=False)
    plot.overview(distances, by="arm").savefig(io.BytesIO())
    return test.pvalue


def scipy_loop(arrays, weights, pairs):
    return [
        [
            wasserstein_distance(x, y, *((weights[i], weights[j]) if weights else ()))
            for x, y in zip(arrays[i].T, arrays[j].T, strict=True)
        ]
        for i, j in pairs
    ]


def speed():
    """SciPy's time is scaled up from 50 of the pairs."""
    rng = np.random.default_rng(0)
    header("Job", "Seconds", "Beside")
    pairs = np.transpose(np.triu_indices(100, 1))
    some = pairs[rng.choice(len(pairs), 50, replace=False)]
    arrays = [rng.normal(size=(n, 40)) for n in rng.integers(500, 5000, 100)]
    for weights in None, [rng.random(len(x)) for x in arrays]:
        sets = dasksim.from_arrays(arrays, weights)
        dasksim.per_coordinate(sets[:2]).compute()
        ours, found = timed(lambda s=sets: dasksim.per_coordinate(s).distance.values)
        theirs, expected = timed(lambda w=weights: scipy_loop(arrays, w, some))
        np.testing.assert_allclose(found[*some.T], expected, rtol=1e-9)
        theirs *= len(pairs) / len(some)
        job = f"`per_coordinate`, 100 sets of 500-5,000 x 40{', weighted' * bool(weights)}"
        row(job, ours, f"a loop of SciPy's: {theirs:.0f} s, {theirs / ours:.0f} times as long")
    adata = patients()
    seconds, pvalue = timed(lambda: five_lines(adata))
    job = "An AnnData of 30 patients of 500-8,000 x 30: read, test, correct and plot"
    row(job, seconds, f"p = {pvalue:.2g}")
    sets = dasksim.from_anndata(adata, by="patient", layer="X_pca", labels=["arm"])
    row("Its `group_test` alone", timed(lambda: stats.group_test(sets, "arm"))[0], None)
    row("Its `coordinate_test`", timed(lambda: stats.coordinate_test(sets, "arm"))[0], None)
    a, b = cells(rng, 500, 30), cells(rng, 2000, 30, 0.2)
    seconds, test = timed(lambda: stats.two_sample_test(a, b, progress=False))
    row("`two_sample_test`, 500 against 2,000 x 30", seconds, f"{test.permutations} permutations")


if __name__ == "__main__":
    tables = {each.__name__: each for each in (null, correction, counts, power, speed)}
    for name in sys.argv[1:] or tables:
        # Thousands of tiny jobs are quickest on one thread.
        scheduler = "synchronous" if name in ("null", "correction", "counts") else "threads"
        with dask.config.set({"scheduler": scheduler, "dasksim.progress": False}):
            tables[name]()
