"""Collections and results in Zarr."""
