"""Checking a result store: every chunk's integrity, and a sample of its values against POT."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from dasksim import measures, solvers
from dasksim.api.filling import find_faults
from dasksim.collection import Collection, align
from dasksim.core.block import Block
from dasksim.core.graph import TaskGraph
from dasksim.core.grid import Rect
from dasksim.core.run import run
from dasksim.errors import InputError, SolverError, StoreError
from dasksim.io.stores.results import StoredResult
from dasksim.measures import Measure, Similarity, TransportMeasure
from dasksim.measures.transport import Distances
from dasksim.solvers.base import ONLY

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
    oracle, graph, refs = measures.fitted(oracle_of(stored), sets, columns), TaskGraph(), {}
    reduced = sets.reduction is not None or columns.reduction is not None
    for i, j in _draw(stored, count, seed):
        if int(sets.counts[i]) * int(columns.counts[j]) > POT_LIMIT:
            refs[i, j] = graph.call(str, "too large for POT")
        else:
            a, b = (
                graph.read(sets.source, range(i, i + 1)),
                graph.read(columns.source, range(j, j + 1)),
            )
            refs[i, j] = graph.call(_by_pot, a, b, oracle)
    sample = Sample()

    def judge(key: Any, truth: dict[str, float] | str) -> None:
        i, j = key
        pair = f"'{sets.names[i]}' against '{columns.names[j]}'"
        if isinstance(truth, str):
            sample.unchecked.append(f"{pair}: {truth}")
        elif fault := _disagreement(_cell(stored, i, j), truth, oracle, reduced):
            sample.wrong.append(f"{pair}: {fault}")
        else:
            sample.agreed += 1

    run(graph, refs, judge)
    return sample


def oracle_of(stored: StoredResult) -> Measure:
    """The measure of a store that `has_oracle`, with POT for its solver."""
    settings = stored.job.settings
    options = {name: settings[name] for name in ("metric", "tolerance") if name in settings}
    return measures.resolve(settings["measure"], **options, solver="pot")


def has_oracle(stored: StoredResult) -> bool:
    """Whether POT can compute what this store holds: it does if the measure takes a solver."""
    return "solver" in stored.job.settings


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


def _by_pot(a: Block, b: Block, oracle: Measure) -> dict[str, float] | str:
    """A pair's exact values, and as ``error`` how far its stored distance may be from that."""
    assert isinstance(oracle, Similarity | TransportMeasure)
    by_ratio = oracle if isinstance(oracle, Similarity) else oracle.similarity
    # "auto" is exact for every pair that POT can hold.
    policy = replace(by_ratio.policy, solver="native")
    is_exact = len(a.points) * len(b.points) <= policy.threshold(a.points.shape[1])
    error = 0.0 if is_exact else policy.allowed
    try:
        if isinstance(oracle, Similarity):
            values = solvers.solve_pair(a, b, oracle.metric, "pot")
            names = "distance", "kantorovich", "naive", "error"
            return dict(zip(names, [*values, error], strict=True))
        distance = Distances(oracle, a, b).solve(ONLY, ONLY)[0]
        if error:  # it is on d_S, and the estimate of d_NT may be off by as much again
            error *= 2 * solvers.naive_pairs(a, b, ONLY, ONLY, oracle.costs)[0]
            error **= 1 / oracle.power
    except (SolverError, InputError, MemoryError) as failure:
        return f"POT gave no certified answer ({failure})"
    return {"distance": float(distance), "error": error}


def _cell(stored: StoredResult, i: int, j: int) -> dict[str, float]:
    variables, cell = stored.job.variables, Rect(range(i, i + 1), range(j, j + 1))
    values = stored.tiles.read(cell, stored.short, range(len(variables)))
    return dict(zip(variables, values.ravel().tolist(), strict=True))


def _disagreement(
    cell: dict[str, float], truth: dict[str, float], oracle: Measure, reduced: bool
) -> str | None:
    """How a stored cell contradicts POT. An approximate one need only be within its bounds."""
    distance, error = truth["distance"], truth["error"]
    slack = _SLACK if isinstance(oracle, Similarity) else 2 * _SLACK * distance
    low, high = cell.get("lower", 0), cell.get("upper", np.inf)
    # The bounds of hyperclustered sets are on the original sets, which POT has not seen.
    if not reduced and not low - slack <= distance <= high + slack:
        return f"POT finds {distance!r}, outside the stored bounds [{low!r}, {high!r}]"
    for name in cell.keys() & (["distance"] if error else truth):
        allowed = error + slack if name == "distance" else 2 * _SLACK * truth[name]
        if not abs(cell[name] - truth[name]) <= allowed:
            return f"{name} is {cell[name]!r} in the store, and POT finds {truth[name]!r}"
    return None
