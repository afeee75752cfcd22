"""The rungs of the tolerance ladder. Each narrows a pair's interval, or prepares one that will."""

from dasksim.intervals.rungs.base import Rung, Scan, Spread, Step
from dasksim.intervals.rungs.gathered import (
    Exact,
    Gather,
    PlanSearch,
    PlanSweep,
    Refine,
    Search,
    Sweep,
)
from dasksim.intervals.rungs.regional import by_region
from dasksim.intervals.rungs.streamed import Draw, Partition, Potential, Tally

__all__ = [
    "Draw",
    "Exact",
    "Gather",
    "Partition",
    "PlanSearch",
    "PlanSweep",
    "Potential",
    "Refine",
    "Rung",
    "Scan",
    "Search",
    "Spread",
    "Step",
    "Sweep",
    "Tally",
    "by_region",
]
