"""The ``dasksim`` namespace of `dask.config`.

Workers do not inherit the client's configuration, so settings are read on the client, once a job.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import dask
from dask.utils import parse_bytes, parse_timedelta

from dasksim.errors import InputError

DEFAULTS = {"tile-time": "2s", "tile-size": "32MiB", "tile-side": None, "progress": True}
dask.config.update_defaults({"dasksim": DEFAULTS})


@dataclass(frozen=True)
class Settings:
    """How jobs are cut into tasks. No setting changes a result.

    Attributes
    ----------
    tile_time : seconds of work to aim for in a task
    tile_size : most bytes that a task needs for one side's points, and for a tile's values
    tile_side : sets along each side of a tile, or None to choose it from the other two
    """

    tile_time: float
    tile_size: int
    tile_side: int | None

    @classmethod
    def current(cls) -> "Settings":
        """The settings in force."""
        side = dask.config.get("dasksim.tile-side", None)
        return cls(
            _positive("tile-time", parse_timedelta),
            _positive("tile-size", parse_bytes),
            None if side is None else _positive("tile-side", int),
        )


def _positive(name: str, parse: Callable[[Any], Any]) -> Any:
    given = dask.config.get(f"dasksim.{name}", DEFAULTS[name])
    try:
        if 0 < (value := parse(given)) < math.inf:
            return value
    except (ValueError, TypeError, KeyError, IndexError, OverflowError):
        pass
    raise InputError(
        f"the setting dasksim.{name} is {given!r}; "
        f"give a positive amount, such as {DEFAULTS[name] or 100}"
    )
