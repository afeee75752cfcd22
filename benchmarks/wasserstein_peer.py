"""Times the all-pairs loop of the `wasserstein` package, which needs an environment of its own.

Usage: python wasserstein_peer.py SETS.npz RESULT.npz. Each set is rows of (weight, coordinates).
"""

import sys
import time

import numpy as np
import wasserstein

with np.load(sys.argv[1]) as file:
    events = [file[key] for key in file]
pairs = wasserstein.PairwiseEMD(norm=True, num_threads=1, verbose=0, n_iter_max=10**9)
start = time.perf_counter()
pairs(events)
costs = pairs.emds()
np.savez(sys.argv[2], seconds=time.perf_counter() - start, costs=costs)
