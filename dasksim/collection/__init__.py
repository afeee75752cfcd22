"""Collections of point sets: making, selecting, transforming and storing them."""

from dasksim.collection.build import as_collection, from_arrays, from_fields, from_ragged
from dasksim.collection.core import Collection, align, open_zarr
from dasksim.collection.images import from_images

__all__ = [
    "Collection",
    "align",
    "as_collection",
    "from_arrays",
    "from_fields",
    "from_images",
    "from_ragged",
    "open_zarr",
]
