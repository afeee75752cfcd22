# A conda environment for dasksim, with the SLURM and MPI launchers. From the top of the repository:
#
#     conda env create -f deploy/environment.yml
#     conda run -n dasksim pip install --no-deps .
#
# Status: created with micromamba on Linux x86-64.
name: dasksim
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11
  - click>=8.2
  - dask-core>=2025.9
  - distributed>=2025.9
  - numba>=0.62
  - numpy>=2.0
  - pandas>=2.2.2
  - pot>=0.9.5
  - scikit-learn>=1.6
  - scipy>=1.14
  - tqdm>=4.66
  - xarray>=2025.9
  - zarr>=3.1.6
  - pip
  # Launchers, and the keys that they make for TLS
  - cryptography
  - dask-jobqueue>=0.9
  - dask-mpi
  - mpi4py
