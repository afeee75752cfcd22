"""Whether groups of sets differ, and in which coordinates."""

import math
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
import xarray as xr

from dasksim.api.marginals import per_coordinate
from dasksim.api.matrix import pairwise_now
from dasksim.api.results import as_matrix, labels_of
from dasksim.collection import Collection, as_collection
from dasksim.core.block import Array, title
from dasksim.core.grid import DIMS
from dasksim.errors import InputError
from dasksim.measures import Measure
from dasksim.metrics import MetricLike
from dasksim.stats.design import Design
from dasksim.stats.permanova import analyse
from dasksim.stats.resampled import MeanOfDraws, check_count, exact_measure, request_for
from dasksim.stats.samples import Samples, Weights, whole_number

Size: TypeAlias = int | Literal["all"] | None

# By default a set gives at most this many points, in draws of at most that many.
_MOST_POINTS, _LARGEST_DRAW = 4000, 1000


@dataclass(frozen=True, eq=False, repr=False)
class GroupTest:
    """The outcome of `group_test`.

    Attributes
    ----------
    pvalue : how often permuted groups differ as much
    statistic : the pseudo-F
    r2 : the groups' share of all the squared distances, sampling floor included
    df : the degrees of freedom of the groups, and of the residual
    distance : the (set, other) matrix that was tested, with the sets' labels
    size : the points taken from each set, or None if the sets were taken whole
    permutations : how many were made
    model : the groups, covariates and strata in words
    notes : what limits the test's power
    """

    pvalue: float
    statistic: float
    r2: float
    df: tuple[int, int]
    distance: xr.DataArray
    size: int | None
    permutations: int
    model: str
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        taken = "whole" if self.size is None else f"{self.size:,} points of each"
        lines = [
            f"PERMANOVA by {self.model}",
            f"sets       {len(self.distance):,}, {taken}",
            f"pseudo-F   {self.statistic:.4g} on {self.df[0]} and {self.df[1]} degrees of freedom",
            f"R2         {self.r2:.3f}",
            f"p          {self.pvalue:.3g} from {self.permutations:,} permutations",
        ]
        return "\n".join([*lines, *(f"note       {note}" for note in self.notes)])


def group_test(
    sets: Any,
    by: Any,
    adjust: Any = None,
    strata: Any = None,
    *,
    size: Size = None,
    permutations: int = 9999,
    metric: MetricLike = "euclidean",
    measure: str = "similarity-distance",
    weights: Weights = "auto",
    seed: int = 0,
    progress: bool = True,
) -> GroupTest:
    """Test whether groups of sets differ by more than the sets within a group do (PERMANOVA).

    Every set gives the same number of points, drawn at random. So a difference in counts cannot
    pass for a difference between the groups, as it does on the matrix of `dasksim.pairwise`.

    Parameters
    ----------
    sets : Collection, list of (n, d) arrays, or a result of `dasksim.pairwise`
        A result is tested as it is, and so is refused unless its counts are all equal.
    by : str, or a value for each set
        The label whose values are the groups. ``"linear(dose)"`` tests a trend in a number.
    adjust : one or a list of the same, optional
        Covariates, which are fitted first. Text, and whole numbers that two sets share on
        average, are levels; other numbers are linear. ``"factor(x)"`` and ``"linear(x)"`` decide.
    strata : one or a list of the same, optional
        Groups are permuted only within these, such as the donor in a paired design.
    size : int or "all", optional
        The points to take from each set: by default the smallest set's count, up to 4,000.
        "all" takes the sets whole, which is right only if they are not samples, as with images.
    permutations : int
    metric, measure, weights, seed, progress
        As for `corrected`.

    Returns
    -------
    GroupTest
        With ``pvalue``, ``statistic`` and ``r2``, which are those of vegan's ``adonis2`` for the
        last term of ``distance ~ adjust + by``.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> sets = [rng.normal(size=(count, 7)) for count in [50] * 6 + [500] * 6]
    >>> group_test(sets, by=["small"] * 6 + ["large"] * 6).pvalue > 0.05
    True
    """
    chosen, seed = exact_measure(measure, metric), whole_number(seed, "seed", 0)
    permutations, notes = whole_number(permutations, "permutations", 1), []
    if _is_matrix(sets):
        matrix, taken = _checked_matrix(sets, size, chosen), None
        design = Design.of(labels_of(matrix), matrix[matrix.dims[0]].values, by, adjust, strata)
    else:
        sets = as_collection(sets)
        design = _design(sets, by, adjust, strata)
        if _takes_all(size):
            matrix, taken = pairwise_now(sets, None, chosen, progress=progress).distance, None
        else:
            samples = Samples.of(sets, weights)
            matrix, taken = _equalized(samples, _size(samples, size), chosen, seed, progress)
            notes += _size_notes(samples) if size is None else []
    matrix = _symmetric(matrix)
    found = analyse(matrix.values, design, permutations, seed)
    if (least := found.least_pvalue) > max(0.01, 3 / permutations) and found.r2:
        notes.append(f"so few sets allow no p below about {least:.2g}")
    outcome = found.pvalue(), found.statistic, found.r2, design.df
    return GroupTest(*outcome, matrix, taken, permutations, design.text, tuple(notes))


def coordinate_test(
    sets: Any,
    by: Any,
    adjust: Any = None,
    strata: Any = None,
    *,
    size: Size = None,
    permutations: int = 9999,
    weights: Weights = "auto",
    seed: int = 0,
) -> pd.DataFrame:
    """Find the coordinates in which groups differ: `group_test` on each one's own 1-D EMD.

    The parameters are those of `group_test`, but that it needs the sets themselves.

    Returns
    -------
    pandas.DataFrame
        A row for each coordinate, the strongest first, with its ``statistic``, ``r2`` and
        ``pvalue``. ``adjusted`` allows for testing them all: it compares a coordinate with the
        strongest one under each permutation (Westfall and Young's max-T).

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> sets = [rng.normal([0, shift, 0], size=(200, 3)) for shift in [0] * 6 + [1] * 6]
    >>> coordinate_test(sets, by=[0] * 6 + [1] * 6).query("adjusted < 0.05").index.tolist()
    [1]
    """
    permutations = whole_number(permutations, "permutations", 1)
    sets, seed = as_collection(sets), whole_number(seed, "seed", 0)
    design = _design(sets, by, adjust, strata)
    if not _takes_all(size):
        samples = Samples.of(sets, weights)
        sets = samples.draws(_size(samples, size), 1, seed)
    distances = per_coordinate(sets).distance.compute()
    layers = np.moveaxis(distances.values, -1, 0)
    found = [analyse(layer, design, permutations, seed) for layer in layers]
    strongest = np.max([each.shares for each in found], axis=0)
    rows = [(each.statistic, each.r2, each.pvalue(), each.pvalue(strongest)) for each in found]
    table = pd.DataFrame(rows, distances.indexes["coordinate"], _COLUMNS)
    return table.sort_values("statistic", ascending=False, kind="stable")


_COLUMNS = ["statistic", "r2", "pvalue", "adjusted"]


def _design(sets: Collection, by: Any, adjust: Any, strata: Any) -> Design:
    check_count(len(sets))
    return Design.of({**sets.labels, "counts": sets.counts}, sets.names, by, adjust, strata)


def _takes_all(size: Size) -> bool:
    return isinstance(size, str) and size == "all"


def _size(samples: Samples, size: Size) -> int:
    if size is None:
        samples.require(2, "the test")
        return min(int(samples.counts.min()), _MOST_POINTS)
    size = whole_number(size, "size", 2)
    samples.require(size, "the test", ", or lower size")
    return size


def _size_notes(samples: Samples) -> list[str]:
    smallest, usual = int(samples.counts.argmin()), min(np.median(samples.counts), _LARGEST_DRAW)
    if 5 * samples.counts[smallest] > usual:
        return []
    name = title(samples.sets.names[smallest])
    return [f"{name} holds all sets to its few points; without it the test may have more power"]


def _equalized(
    samples: Samples, size: int, measure: Measure, seed: int, progress: bool
) -> tuple[xr.DataArray, int]:
    """The distances between ``size`` points of each set, or just under, and how many those are.

    Drawing more often from the larger sets would make their distances less noisy than those of
    the smaller, and the sets could no longer be exchanged.
    """
    rounds = math.ceil(size / _LARGEST_DRAW)
    request = request_for(samples.sets, measure, size // rounds)
    mean = MeanOfDraws(request.job.measure, size // rounds, rounds)
    (values,) = mean.solve(samples, seed, progress)
    settings = request.job.measure.attrs | {"size": mean.size, "rounds": rounds, "seed": seed}
    return xr.DataArray(values, request.coords, DIMS, "distance", settings), mean.size * rounds


def _is_matrix(value: Any) -> bool:
    return isinstance(value, xr.Dataset | pd.DataFrame) or getattr(value, "ndim", None) == 2


def _checked_matrix(result: Any, size: Size, measure: Measure) -> xr.DataArray:
    """A finished matrix, unless the sampling floor could decide its test."""
    matrix, advice = as_matrix(result), "pass the sets themselves, and it draws from them"
    check_count(len(matrix))
    if not np.array_equal(matrix[matrix.dims[0]], matrix[matrix.dims[1]]):
        raise InputError("the test needs a collection compared with itself")
    if measure.attrs != exact_measure("similarity-distance", "euclidean").attrs:
        raise InputError(f"a finished matrix has its metric and measure; to choose them, {advice}")
    if "error" in getattr(result, "data_vars", ()):
        raise InputError(
            "corrected distances are noisier for smaller sets, which can pass for a difference "
            f"between groups; {advice}"
        )
    if not _takes_all(size):
        if size is not None:
            raise InputError(f"a finished matrix has no points to take; for size={size}, {advice}")
        counts: Array | None = matrix["counts"].values if "counts" in matrix.coords else None
        if counts is None or np.ptp(counts):
            known = "unknown" if counts is None else f"{counts.min():,} to {counts.max():,}"
            raise InputError(
                f"the counts behind this matrix are {known}, and smaller samples lie farther "
                f"apart, which the test would take for a difference; {advice}. "
                "If the sets are not samples, size='all' tests the matrix as it is"
            )
    return matrix.compute()


def _symmetric(matrix: xr.DataArray) -> xr.DataArray:
    """The mean of each pair's two directions, with a zero diagonal."""
    values = np.add(matrix.values, matrix.values.T, dtype=float) / 2
    np.fill_diagonal(values, 0)
    if not (usable := np.isfinite(values) & (values >= 0)).all():
        i, j = np.argwhere(~usable)[0]
        first, second = map(title, matrix[matrix.dims[0]].values[[i, j]])
        raise InputError(
            f"the distance from {first} to {second} is {values[i, j]:.3g}; the test needs "
            "every distance, and none that is negative"
        )
    return matrix.copy(data=values)
