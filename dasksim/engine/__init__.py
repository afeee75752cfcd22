"""The tile engine: plans a job, builds its Dask graph, and runs it."""
