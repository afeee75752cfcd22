"""Hyperclustering: sample the points, fit cells to the sample, and sum every point into them.

The passes are written against a `Call`, so a small set is reduced in one task and a large one part
by part across the workers, with the same result.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from dasksim.cells.cloud import centred, tally
from dasksim.cells.space import one_set, rows_of_block
from dasksim.cells.survey import (
    Call,
    SetPart,
    SetTotals,
    Survey,
    as_one_set,
    fold,
    join_surveys,
    now,
    parts_of,
    pool,
    survey_part,
)
from dasksim.core.block import Array, Block, join_blocks
from dasksim.hyperclusters.codebook import Codebook, Recipe, fit, mean_points, moved_to_mean


class Sums(NamedTuple):
    """What some points add to each cell, as rows and as coordinates; and clusters of their own."""

    rows: Array
    points: Array
    strays: list[Block]


def survey_set(
    call: Call, recipe: Recipe, parts: Sequence[Any], fraction: float, title: str
) -> Any:
    """The `Survey` of one set."""
    surveys = [call(survey_part, part, recipe.metric, fraction, recipe.seed) for part in parts]
    return call(join_surveys, surveys, title)


def survey_sets(recipe: Recipe, block: Block, fraction: float) -> list[Survey]:
    """The `Survey` of each set of a block."""
    return [
        survey_set(now, recipe, parts_of(block, index), fraction, block.title(index))
        for index in range(len(block))
    ]


def fit_codebook(
    recipe: Recipe, surveys: Sequence[Survey | list[Survey]], complete: bool
) -> Codebook:
    """Cells for one or many sets, which count equally. Surveys may come in lists."""
    flat = [each for entry in surveys for each in (entry if isinstance(entry, list) else [entry])]
    sample = flat[0].sample if len(flat) == 1 else pool([s for _, s in flat], np.ones(len(flat)))
    return fit(recipe, sample, max(totals.largest for totals, _ in flat), complete)


def summarise_set(call: Call, recipe: Recipe, parts: Sequence[Any], survey: Any, book: Any) -> Any:
    """One set's hyperclusters in a codebook, as a block of one."""
    totals = call(_totals_of, survey)
    sums = fold(call, _total, [call(_sum_part, recipe, part, totals, book) for part in parts])
    return call(_hyperclusters, recipe, sums, totals, book)


def reduce_set(
    call: Call, recipe: Recipe, parts: Sequence[Any], fraction: float, title: str
) -> Any:
    """One set's hyperclusters in a codebook of its own, as a block of one."""
    survey = survey_set(call, recipe, parts, fraction, title)
    book = call(fit_codebook, recipe, [survey], fraction >= 1)
    return summarise_set(call, recipe, parts, survey, book)


def reduce_sets(recipe: Recipe, block: Block, book: Codebook | None = None) -> Block:
    """The hyperclusters of each set of a block, in a shared codebook or else in its own."""
    reduced = []
    for index, count in enumerate(block.counts):
        parts, title = parts_of(block, index), block.title(index)
        if book is None:
            fraction = recipe.fraction(count, block.points.shape[1])
            reduced.append(reduce_set(now, recipe, parts, fraction, title))
        else:
            survey = survey_set(now, recipe, parts, 1.0, title)
            reduced.append(summarise_set(now, recipe, parts, survey, book))
    return join_blocks(reduced)


def _totals_of(survey: Survey) -> SetTotals:
    return survey.totals


def _sum_part(recipe: Recipe, part: SetPart, totals: SetTotals, book: Codebook) -> Sums:
    points, rows, mass = totals.load(part, recipe.metric)
    rows, strays = book.space.scaled(rows), []
    cells = book.tree.locate(rows)
    if book.radius < np.inf and len(rows):
        near = book.space.paired(rows, book.rows[cells]) <= book.radius
        if not near.all():
            strays.append(
                reduce_sets(replace(recipe, shared=False), one_set(points[~near], mass[~near]))
            )
            points, rows, mass, cells = points[near], rows[near], mass[near], cells[near]
    sums = tally(book.space, rows, mass, cells, book.rows)
    return Sums(sums, mean_points(points, mass, cells, book.points), strays)


def _total(parts: list[Sums]) -> Sums:
    rows, points, strays = zip(*parts, strict=True)
    return Sums(reduce(np.add, rows), reduce(np.add, points), [s for each in strays for s in each])


def _hyperclusters(recipe: Recipe, sums: Sums, totals: SetTotals, book: Codebook) -> Block:
    space, held = book.space, np.flatnonzero(sums.rows[:, -1])
    points, centres = book.points[held], book.rows[held]
    if space.metric.euclidean and space.metric.affine and not recipe.shared:
        points = moved_to_mean(points, sums.points[held])  # of all the points, not of the sample
        centres = space.scaled(rows_of_block(space.metric, one_set(points)))
    _, spread, slack = centred(space, sums.rows[held], book.rows[held], centres)
    spread = np.zeros(len(held)) if spread is None else spread
    extras = {"spread": spread / space.scale, "slack": slack / space.scale}
    own = one_set(points, sums.rows[held, -1])
    own = replace(own, fields=own.fields | extras)
    whole = as_one_set([own, *sums.strays])
    # Weights are in the units that they came in, unless their sum is too large for a float.
    total = totals.heaviest * float(totals.by_part.sum())
    assert whole.weights is not None
    weights = whole.weights * total if total < 1e300 else whole.weights
    return replace(whole, fields=whole.fields | {"weights": weights})
