"""The collection store: one Zarr group of sets laid end to end (docs/collection-format.md)."""

from dasksim.io.stores.sets.reading import Catalog, StoredSource, open_sets, verify
from dasksim.io.stores.sets.writing import write_sets

__all__ = ["Catalog", "StoredSource", "open_sets", "verify", "write_sets"]
