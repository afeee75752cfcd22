"""What a call makes of the result store that it finds: it resumes, grows, replaces or refuses."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from dasksim.api.request import Request
from dasksim.core.block import Array
from dasksim.core.grid import Grid
from dasksim.errors import StoreError
from dasksim.io.stores.jobs import Inputs, StoredJob, stored_jobs, with_few_files
from dasksim.io.stores.results import StoredResult
from dasksim.io.stores.writer import Writer

STORED_TILE_LIMIT = 1_000_000
_OF_TOLERANCE = ("tolerance", "failure_probability")


def stored_grid(request: Request) -> Grid:
    """The tiles of a new store."""
    grid = request.grid(STORED_TILE_LIMIT, "store it in strips of rows", coarse=True)
    return with_few_files(grid, len(request.job.measure.variables))


@dataclass(frozen=True)
class WantedJob:
    """A call's job as a store would record it, and the digests of each side's sets."""

    request: Request
    job: StoredJob
    digests: list[Array]

    @classmethod
    def of(cls, request: Request, grid: Grid) -> "WantedJob":
        """This reads every point that is not in a store."""
        sides = [side for side in (request.sets, request.others) if side is not None]
        digests = [side.source.digests() for side in sides]
        inputs = [Inputs.of(d, s.names, s.location) for d, s in zip(digests, sides, strict=True)]
        job, columns = request.job, request.sets.columns
        stored = StoredJob(
            settings=job.measure.attrs,
            variables=job.measure.variables,
            columns=None if columns is None else list(columns),
            sets=inputs[0],
            others=inputs[1] if len(inputs) > 1 else None,
            side=grid.side,
            mirrored=job.mirrored,
            diagonal=job.solves_diagonal,
            coords={},
        )
        return cls(request, stored, digests)

    def differences(self, old: StoredJob) -> list[str]:
        """How this job differs from a stored one, but for appended sets, labels and tolerance."""
        before, now = (
            job.settings | {"variables": list(job.variables), "columns": job.columns}
            for job in (old, self.job)
        )
        found = [
            f"{name} is {before.get(name)!r:.200} there and {now.get(name)!r:.200} here"
            for name in before | now
            if before.get(name) != now.get(name) and name not in _OF_TOLERANCE
        ]
        if found and (metric := self.request.job.measure.ground) and not metric.resumable:
            found.append("to resume with a function, name it: metrics.Custom(function, key=...)")
        if (old.others is None) != (self.job.others is None):
            kinds = ("two collections", "one collection with itself")
            return [*found, f"it compares {kinds[old.others is None]}"]
        sides = zip(("sets", "others"), (old.sets, old.others), self.digests, strict=False)
        for name, inputs, given in sides:
            if inputs and (why := inputs.difference(given, getattr(self.request, name).names)):
                found.append(f"the {name} differ ({why})")
        return found


class Resumption(NamedTuple):
    """How a job goes into a store.

    Attributes
    ----------
    job : laid out, but for its coordinates
    kept : the job that stays whole until this one is finished
    resumes : whether some of its tiles may be there already
    drops : whether an unfinished job that was replacing ``kept`` is given up
    seed : a job in other tiles whose values are copied instead of solved, where they will do
    """

    job: StoredJob
    kept: StoredJob | None = None
    resumes: bool = False
    drops: bool = False
    seed: StoredJob | None = None


def plan(wanted: WantedJob, writer: Writer, *, overwrite: bool) -> Resumption:
    """Refuses a store that holds another job, unless that is to be overwritten."""
    job, location = wanted.job, writer.location
    if not (stored := stored_jobs(writer.record, location)):
        return Resumption(job.laid_out(job.side, "/"))
    current = stored[0]
    if (differences := wanted.differences(current)) and not overwrite:
        raise StoreError(
            f"{location} holds a different job: {'; '.join(differences)}. "
            "Choose another store, or overwrite this one"
        )
    is_finished = not StoredResult(location, current).short
    usable = [each for each in stored if not wanted.differences(each)]
    is_superset = current in usable and current.separator == stored[-1].separator
    moves = is_superset and current.settings != job.settings  # to the other separator
    kept = current if is_finished or moves else stored[-1]
    seed = kept if kept in usable else None
    base = next((e for e in (current, kept) if e in usable and e.settings == job.settings), None)
    drops = kept is not current and base is not current
    other = "." if kept.separator == "/" else "/"
    if base is not None:
        same = job.laid_out(base.side, base.separator, base.lineage)
        if not is_finished or same.grid == base.grid or not _has_outgrown_its_tiles(same):
            return Resumption(same, kept, True, drops, seed if same.separator == other else None)
    grid = job.grid if seed is None else replace(job.grid, side=seed.side)
    side = with_few_files(grid, len(job.variables)).side
    return Resumption(job.laid_out(side, other), kept, False, drops, seed)


def _has_outgrown_its_tiles(job: StoredJob) -> bool:
    """A little room is left, so that a result that grows a set at a time is seldom copied."""
    return with_few_files(job.grid, len(job.variables), slack=1.1) != job.grid
