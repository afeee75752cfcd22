"""The libraries that only some formats need."""

from importlib import import_module
from pathlib import Path
from typing import Any

from dasksim.errors import InputError


def require(module: str, extra: str, path: Path) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            f"reading {path} needs {module.partition('.')[0]}: pip install 'dasksim[{extra}]'"
        ) from error
