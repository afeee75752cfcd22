"""Checking a result store: every chunk's integrity, and a sample of its values against POT."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dasksim import measures, metrics, solvers
from dasksim.api.filling import find_faults
from dasksim.collection import Collection, align
from dasksim.core.block import Block
from dasksim.core.graph import TaskGraph
from dasksim.core.grid import Rect
from dasksim.core.run import run
from dasksim.errors import InputError, SolverError, StoreError
from dasksim.io.stores.results import StoredResult

#: The largest n x m that is given to POT, which needs about 45 bytes for each.
POT_LIMIT = 25_000_000
_SLACK = 1e-9


@dataclass
class Sample:
    """What came of solving some pairs again. Each list holds one line for each pair."""

    agreed: int = 0
    wrong: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)


def find_damage(stored: StoredResult) -> list[str]:
    """Read the whole store back, and describe each fault."""
    by_tile = find_faults(stored.tiles, stored.extents, progress=True)
    faults = [by_tile[index] for index in sorted(by_tile)]
    try:
        stored.coords()
    except StoreError as error:
        faults.append(str(error))
    return faults


def solve_again(
    stored: StoredResult, sets: Collection, others: Collection | None, count: int, seed: int
) -> Sample:
    """Solve up to ``count`` random finished pairs with POT, and hold the store against them."""
    job = stored.job
    if (others is None) != (job.others is None):
        needed = "two collections: give both" if job.others else "one collection: give only it"
        raise InputError(f"{stored.location} was made from {needed}")
    columns = sets if others is None else align(sets, others)
    for inputs, given in ((job.sets, sets), (job.others, columns)):
        if inputs and (why := inputs.difference(given.source.digests(), given.names)):
            raise InputError(f"these are not the sets that {stored.location} was made from: {why}")
    metric, graph, refs = stored_metric(stored).matched(sets), TaskGraph(), {}
    for i, j in _draw(stored, count, seed):
        if int(sets.counts[i]) * int(columns.counts[j]) > POT_LIMIT:
            refs[i, j] = graph.call(str, "too large for POT")
        else:
            a, b = (
                graph.read(sets.source, range(i, i + 1)),
                graph.read(columns.source, range(j, j + 1)),
            )
            refs[i, j] = graph.call(_by_pot, a, b, metric)
    sample = Sample()

    def judge(key: Any, truth: dict[str, float] | str) -> None:
        i, j = key
        pair = f"'{sets.names[i]}' against '{columns.names[j]}'"
        if isinstance(truth, str):
            sample.unchecked.append(f"{pair}: {truth}")
        elif fault := _disagreement(stored, _cell(stored, i, j), truth, sets.reduction is not None):
            sample.wrong.append(f"{pair}: {fault}")
        else:
            sample.agreed += 1

    run(graph, refs, judge)
    return sample


def stored_metric(stored: StoredResult) -> metrics.Metric:
    """The metric that a store was made with."""
    return metrics.resolve(stored.job.settings["metric"])


def has_oracle(stored: StoredResult) -> bool:
    """Whether POT can compute what this store holds."""
    return stored.job.settings.get("measure") in (measures.Similarity.name, "kantorovich")


def _draw(stored: StoredResult, count: int, seed: int) -> list[tuple[int, int]]:
    """Distinct cells, each finished one as likely as any other."""
    corners = [stored.job.grid.corner(*index, had) for index, had in stored.extents.items()]
    corners.sort(key=lambda rect: (rect.rows.start, rect.columns.start))
    ends = np.cumsum([0] + [len(rows) * len(columns) for rows, columns in corners])
    cells = []
    for number in np.random.default_rng(seed).choice(ends[-1], min(count, ends[-1]), replace=False):
        tile = int(np.searchsorted(ends, number, side="right")) - 1
        rows, columns = corners[tile]
        row, column = divmod(int(number - ends[tile]), len(columns))
        cells.append((rows[row], columns[column]))
    return cells


def _by_pot(a: Block, b: Block, metric: metrics.Metric) -> dict[str, float] | str:
    try:
        values = solvers.solve_pair(a, b, metric, "pot")
    except (SolverError, InputError, MemoryError) as error:
        return f"POT gave no certified answer ({error})"
    return dict(zip(("distance", "kantorovich", "naive"), values, strict=True))


def _cell(stored: StoredResult, i: int, j: int) -> dict[str, float]:
    variables, cell = stored.job.variables, Rect(range(i, i + 1), range(j, j + 1))
    values = stored.tiles.read(cell, stored.short, range(len(variables)))
    return dict(zip(variables, values.ravel().tolist(), strict=True))


def _disagreement(
    stored: StoredResult, cell: dict[str, float], truth: dict[str, float], reduced: bool
) -> str | None:
    """How a stored cell contradicts POT. An approximate one need only be within its bounds."""
    settings, distance = stored.job.settings, truth["distance"]
    is_cost = settings["measure"] == "kantorovich"
    if is_cost:
        truth = {"distance": truth["kantorovich"]}
    # "auto" is exact for every pair that POT can hold.
    tolerance = 0 if settings.get("tolerance", "auto") == "auto" else settings["tolerance"]
    # The bounds of hyperclustered sets are on the original sets, which POT has not seen.
    low, high = (0, 1) if reduced else (cell.get("lower", 0), cell.get("upper", 1))
    if not low - _SLACK <= distance <= high + _SLACK:
        return f"POT finds {distance!r}, outside the stored bounds [{low!r}, {high!r}]"
    for name in cell.keys() & (["distance"] if tolerance else truth):
        is_ratio = name == "distance" and not is_cost
        allowed = tolerance + _SLACK if is_ratio else 2 * _SLACK * truth[name]
        if not abs(cell[name] - truth[name]) <= allowed:
            return f"{name} is {cell[name]!r} in the store, and POT finds {truth[name]!r}"
    return None
