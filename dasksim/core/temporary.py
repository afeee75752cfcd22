"""Temporary files that outlive the call that made them, but never the process."""

import atexit
import os
import tempfile
from contextlib import suppress

_makers: dict[str, int] = {}  # each file's process, since a forked child inherits this


def temporary_file(suffix: str) -> str:
    """The path of a new file, private to the user, in Dask's temporary folder."""
    import dask.config

    folder = dask.config.get("temporary-directory", None)
    handle, path = tempfile.mkstemp(suffix, "dasksim-", folder)
    _makers[path] = os.getpid()
    os.close(handle)
    return path


def remove(path: str) -> None:
    """Remove a `temporary_file`, if this process made it."""
    if _makers.get(path) == os.getpid():
        with suppress(OSError):
            os.remove(path)
        _makers.pop(path, None)


@atexit.register
def remove_all() -> None:
    """Remove every `temporary_file`. A process that is about to die of a signal must call this."""
    for path in list(_makers):
        remove(path)
