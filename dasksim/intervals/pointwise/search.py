"""Finding each point's best partners in the few cells of the other set that look most promising.

A partner that is missed makes a bound weaker, and never wrong.
"""

from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from dasksim.cells.kernels.cells import group_by
from dasksim.cells.survey import Call, skippable
from dasksim.core.block import Array
from dasksim.intervals.kernels.partners import LANES
from dasksim.intervals.pointwise.costs import Partners, PointCosts, joined, padded
from dasksim.intervals.pointwise.levels import Directory, Level, Shard

# So many of the best columns are nearly all in lanes of their own.
_PROBES_AT_ONCE = 8
# A cell's members are farther than its centre, by some share of its spread. The pilot picks one.
_SPREAD_PENALTIES = 0.0, 0.33
_FEWEST_PROBES = 4
# A pilot that sees none of its known partners is taken to lose this many times what the last would.
_UNSEEN = 2.0
_ROWS_AT_ONCE, _VISITS_AT_ONCE = 2**15, 2**19


class Aim(NamedTuple):
    """The costs, and the duality gap to aim for."""

    costs: PointCosts
    width: float


class Sharing(NamedTuple):
    """How many tasks share a level's search, and how many of the searched shards each may hold."""

    tasks: int = 1
    shards: int = 1 << 30


class Probing(NamedTuple):
    """How to search a level.

    Attributes
    ----------
    directory
    of_cells : the potential of each cell's centre
    probes : how many cells a row visits; 0 for all
    gap : how much worse a row's fifth partner is than its first, on average
    """

    directory: Directory
    of_cells: Array
    probes: int
    gap: float


class Found(NamedTuple):
    """What a `Call` returns for a search's `Probing`, and for each seeking shard's `Partners`."""

    probing: Any
    partners: list[Any]
    potentials: Any


class _Scanned(NamedTuple):
    """Some rows' candidates so far, and the cells that they visit."""

    lanes: Partners
    cells: Array | None


def search(
    call: Call,
    aim: Any,
    seekers: Level,
    among: Level,
    potentials: Any,
    wanted: tuple[int, float],
    sharing: Sharing,
) -> Found:
    """The partners of one level's points in another, whose ``potentials`` are one array.

    ``wanted`` is their number, and the share of the aim that may be lost by missing the best.
    """
    count, loss = wanted
    firsts = range(0, len(among.shards), sharing.shards)
    groups = [(first, among.shards[first : first + sharing.shards]) for first in firsts]
    pilot: Any = ()
    for group in groups:
        pilot = call(
            _scan_pilot, aim, seekers.directory, among.directory, potentials, *group, pilot
        )
    probing = call(
        _choose_probing, aim, seekers.directory, among.directory, potentials, pilot, loss
    )
    shares = -(-sharing.tasks // len(seekers.shards))
    jobs = [(shard, shares, share) for shard in seekers.shards for share in range(shares)]
    scans, turn = list[Any]([()] * len(jobs)), probing
    for group in groups:
        inputs = aim, turn, potentials, *group, count if group is groups[-1] else 0
        scans = [call(_scan, *inputs, *job, scan) for job, scan in zip(jobs, scans, strict=True)]
        if group is not groups[-1]:  # all finish with some shards, so that workers load them once
            turn = call(_after, probing, [call(bool, scan) for scan in scans])
    if shares > 1:
        scans = [call(_joined, probing, scans[k : k + shares]) for k in range(0, len(jobs), shares)]
    return Found(probing, scans, potentials)


def _after(value: Probing | None, done: list[bool]) -> Probing | None:
    return value


def transform(call: Call, found: Found) -> Any:
    """Potentials for the seekers: their c-transform, smoothed over their first few partners."""
    parts = [call(_soft_minimum, found.probing, each) for each in found.partners]
    return call(end_to_end, found.probing, parts)


@skippable
def end_to_end(wanted: object, parts: list[Array]) -> Array:
    return np.concatenate(parts)


@skippable
def _joined(wanted: object, parts: list[Partners]) -> Partners:
    return joined(parts)


@skippable
def _soft_minimum(probing: Probing, found: Partners) -> Array:
    values, temperature = found.values[:, :4], np.float32(0.85 * probing.gap + 1e-30)
    with np.errstate(over="ignore"):
        weights = np.exp((values[:, :1] - values) / temperature)
    potentials: Array = values[:, 0] - temperature * np.log(np.einsum("ij->i", weights))
    return potentials


@skippable
def _scan_pilot(
    aim: Aim,
    seekers: Directory,
    among: Directory,
    potentials: Array,
    first: int,
    shards: list[Shard],
    before: tuple[Array, ...],
) -> Partners:
    lanes = Partners(*map(np.copy, before)) if before else Partners.none(len(seekers.pilot))
    for (rows, _, _), base in zip(shards, among.firsts[first:].tolist(), strict=False):
        aim.costs.scan_all(seekers.pilot, rows, padded(potentials[base:][: len(rows)]), base, lanes)
    return lanes


@skippable
def _choose_probing(
    aim: Aim, seekers: Directory, among: Directory, potentials: Array, lanes: Partners, loss: float
) -> Probing:
    """The fewest probes that would do for the pilot, whose best partners are known."""
    values, columns = lanes.best(LANES)
    losses, cells = values - values[:, :1], np.searchsorted(among.starts, columns, "right") - 1
    means = np.add.reduceat(potentials, among.starts[:-1], dtype=float) / np.diff(among.starts)
    gap = float(seekers.shares @ losses[:, 4])
    probes = _FEWEST_PROBES
    while 2 * probes < len(among.centres):
        options = []
        for penalty in _SPREAD_PENALTIES:
            probing = Probing(among, means - penalty * among.spreads, probes, gap)
            chosen = _promising_cells(aim.costs, seekers.pilot, probing)
            seen = (cells[:, :, None] == chosen[:, None]).any(axis=2)
            lost = np.where(seen, losses, _UNSEEN * losses[:, -1:]).min(axis=1)
            options.append((float(seekers.shares @ lost), probing))
        mean_loss, probing = min(options, key=itemgetter(0))
        if mean_loss <= loss * aim.width:
            return probing
        probes = max(probes + 1, probes * 5 // 4)
    return Probing(among, means, 0, gap)


@skippable
def _scan(
    aim: Aim,
    probing: Probing,
    potentials: Array,
    first: int,
    shards: list[Shard],
    count: int,
    seekers: Shard,
    shares: int,
    share: int,
    before: list[_Scanned] | tuple[()],
) -> Partners | list[_Scanned]:
    """Search some shards for a share of the seekers: their best ``count``, or if 0 the lanes."""
    rows, among, costs = np.array_split(seekers.rows, shares)[share], probing.directory, aim.costs
    bases = among.firsts[first:].tolist()
    own = [padded(potentials[base:][: len(s.rows)]) for s, base in zip(shards, bases, strict=False)]
    step, found = max(min(_ROWS_AT_ONCE, _VISITS_AT_ONCE // (probing.probes + 1)), 256), list[Any]()
    for number, some in enumerate(np.array_split(rows, len(rows) // step + 1)):
        if before:
            lanes, cells = Partners(*map(np.copy, before[number].lanes)), before[number].cells
        else:
            lanes = Partners.none(len(some))
            cells = _promising_cells(costs, some, probing) if probing.probes else None
        if cells is not None:
            visitors, visits = _visits(cells, len(among.centres))
        for k, (shard, g) in enumerate(zip(shards, own, strict=True)):
            if cells is None:
                costs.scan_all(some, shard.rows, g, bases[k], lanes)
            else:
                here = visits[among.shards[first + k] :][: len(shard.starts)]
                costs.scan(some, (visitors, here), (shard.rows, shard.starts, g), bases[k], lanes)
        found.append(lanes.best(count) if count else _Scanned(lanes, cells))
    return joined(found) if count else found


def _promising_cells(costs: PointCosts, rows: Array, probing: Probing) -> Array:
    """For each row, the cells whose centres are its best partners."""
    centres, groups = probing.directory.centres, probing.directory.groups
    if groups is None or probing.probes > _PROBES_AT_ONCE:
        return _best_few(costs, rows, centres, probing.of_cells, probing.probes)
    # With many cells and few probes, the centres are searched as points are: a group at a time.
    order, starts, middles = groups
    potentials = probing.of_cells[order]
    means = np.add.reduceat(potentials, starts[:-1]) / np.diff(starts)
    cells, chosen = (centres[order], starts, padded(potentials)), []
    # A centre stands worst for what is close by, so the nearest groups get probes of their own.
    for scores in means, 0 * means:
        visits = _visits(_best_few(costs, rows, middles, scores, probing.probes), len(middles))
        costs.scan(rows, visits, cells, 0, lanes := Partners.none(len(rows)))
        chosen.append(lanes.best(probing.probes - 1 if scores is means else 2).columns)
    return order.astype(np.int32).take(np.hstack(chosen))


def _best_few(
    costs: PointCosts, rows: Array, columns: Array, potentials: Array, count: int
) -> Array:
    """About the best ``count`` columns for each row: the best of each of some interleaved runs."""
    step, chosen = -(-count // _PROBES_AT_ONCE), []
    for first in range(step):
        run = columns[first::step].copy(), potentials[first::step]
        chosen.append(costs.best_of_all(rows, *run, (count + first) // step).columns * step + first)
    return np.hstack(chosen)


def _visits(chosen: Array, cells: int) -> tuple[Array, Array]:
    """The rows that chose each cell in turn, and where each cell's start."""
    order, starts = group_by(chosen.ravel(), cells)
    return order // chosen.shape[1], starts
