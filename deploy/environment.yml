# A conda environment for dasksim, with the SLURM and MPI launchers. From the top of the repository:
#
#     conda env create -f deploy/environment.yml
#     conda run -n dasksim pip install .
#
# Status: created with micromamba on Linux x86-64.
name: dasksim
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11
  - pip
  # The compiled libraries. pip adds the rest, and holds all to the bounds in pyproject.toml.
  - numba
  - pandas
  - pot
  - pyarrow
  - scikit-learn
  - zarr
  # Launchers, and the keys that they make for TLS
  - cryptography
  - dask-jobqueue>=0.9
  - dask-mpi
  - mpi4py
