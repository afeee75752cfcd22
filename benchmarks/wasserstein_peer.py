"""Times the all-pairs loop of the `wasserstein` package, which needs an environment of its own.

Usage: python wasserstein_peer.py SETS.npz RESULT.npz OPTIONS, where OPTIONS is a JSON object. Each
set is rows of (weight, coordinates).
"""

import json
import sys
import time

import numpy as np
import wasserstein

with np.load(sys.argv[1]) as file:
    events = [file[key] for key in file]
options = json.loads(sys.argv[3])
pairs = wasserstein.PairwiseEMD(**options, num_threads=1, verbose=0, n_iter_max=10**9)
start = time.perf_counter()
pairs(events)
costs = pairs.emds()
np.savez(sys.argv[2], seconds=time.perf_counter() - start, costs=costs)
