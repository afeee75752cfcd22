"""Collections and results in Zarr: one layer, with one rule for owners and one for writers."""
