"""All pairs of some events under EnergyFlow's `emd`, which needs an environment of its own.

Usage: python energyflow_peer.py SETS.npz RESULT.npz OPTIONS, where OPTIONS is a JSON object.
"""

import itertools
import json
import sys

import energyflow
import numpy as np

with np.load(sys.argv[1]) as file:
    events = [file[key] for key in file]
costs, options = np.zeros((len(events), len(events))), json.loads(sys.argv[3])
for i, j in itertools.combinations(range(len(events)), 2):
    costs[i, j] = energyflow.emd.emd(events[i], events[j], n_iter_max=10**9, **options)
np.savez(sys.argv[2], seconds=np.nan, costs=costs + costs.T)
