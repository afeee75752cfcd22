"""The scheduler plugin that tells a client how far its lazy result has come."""

import re
import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from distributed import SchedulerPlugin

_REPORT_SECONDS = 0.1


def topic_of(client: str) -> str:
    """The topic of the events for one client."""
    return f"dasksim-progress-{client}"


@dataclass
class _Count:
    """The counted tasks of one computation, and the results that are still ``wanted`` of it."""

    total: int
    left: set[Any]
    wanted: set[Any]
    reported: float = 0.0


class TaskCounter(SchedulerPlugin):
    """Counts the tasks whose keys match, in each client's latest graph that has any.

    An event is (done, total). One of (0, 0) says that the computation is over.
    """

    name = "dasksim-progress"
    idempotent = True

    def __init__(self, pattern: re.Pattern[str]) -> None:
        self._pattern = pattern
        self._counts: dict[str, _Count] = {}

    def update_graph(
        self, scheduler: Any, *, client: str, keys: set[Any], tasks: Iterable[Any], **_: Any
    ) -> None:
        if counted := {key for key in tasks if self._pattern.search(str(key))}:
            self._log = scheduler.log_event
            self._counts[client] = _Count(len(counted), counted, set(keys))
            self._log(topic_of(client), (0, len(counted)))

    def transition(self, key: Any, start: str, finish: str, *_: Any, **__: Any) -> None:
        if finish not in ("memory", "erred", "forgotten"):
            return
        for client, count in list(self._counts.items()):
            if finish == "memory" and key in count.left:
                count.left.remove(key)
                if not count.left or time.monotonic() > count.reported + _REPORT_SECONDS:
                    count.reported = time.monotonic()
                    self._log(topic_of(client), (count.total - len(count.left), count.total))
            count.wanted.discard(key)
            if not count.wanted:
                self._log(topic_of(client), (0, 0))
                del self._counts[client]

    def remove_client(self, scheduler: Any, client: str) -> None:
        self._counts.pop(client, None)
