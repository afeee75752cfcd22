"""Compare weighted point sets by exact optimal transport, on Dask.

Names load on first use, so that ``import dasksim`` and ``dasksim --help`` cost nothing.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_SUBMODULES = ("errors", "learn", "metrics", "plot", "vectors")
_HOMES = {
    "PointSet": "pointset",
    "distance": "api.pair",
    "compare": "api.pair",
    "transport": "api.plan",
    "Collection": "collection",
    "from_arrays": "collection",
    "from_ragged": "collection",
    "from_images": "collection",
    "open_zarr": "collection",
    "from_dataframe": "readers",
    "read": "readers",
    "pairwise": "api.matrix",
    "estimate": "api.matrix",
    "pairwise_to_zarr": "api.stored",
    "open_result": "api.stored",
    "prepare_cluster": "engine.plugin",
    "nearest": "api.search",
    "hypercluster": "api.reduction",
    "cdistance": "api.clusterings",
}
__all__ = [*_HOMES, *_SUBMODULES]


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"{__name__}.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted(__all__)
