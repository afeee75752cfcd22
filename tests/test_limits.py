"""Just past each limit in docs/limits.md there is a clear refusal, under a cap on memory."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

EXACT = "InputError: .* points is past the limit of 1.6e\\+11"
TILES = "InputError: .* tiles, past the limit of 100,000; "
REFUSALS = {
    "exact pair": EXACT,
    "exact pair in a matrix": EXACT,
    "exact pair in a search": EXACT,
    "plan": EXACT,
    "kantorovich": EXACT,
    "cdistance": EXACT,
    "no triangle inequality": "ToleranceError: .* lacks the triangle inequality",
    "POT": "InputError: .* limit of 4e\\+08 .*solver='native'",
    "function": "InputError: .* limit of 4e\\+08",
    "range of float64": "SolverError: .* range of float64",
    "unproven": "ToleranceError: .* a tolerance of about",
    "memory": "InputError: the result takes .* write it to a .zarr store",
    "lazy tiles": TILES + "use pairwise_to_zarr",
    "lazy sets": TILES + "use pairwise_to_zarr",
    "search tiles": TILES + "search for fewer",
    "stored tiles": "InputError: .* tiles, past the limit of 1,000,000",
    "disk": "StoreError: .* its disk has .* free",
    "vectors": TILES + "take x a slice",
    "Mahalanobis": "InputError: 4,097 coordinates are past the limit of 4,096",
    "tangents": "InputError: .*1 to 256",
    "metric text": "InputError: the metric's text is past the limit",
    "picture": "InputError: .* the limit is 100,000,000 cells",
    "dendrogram": "InputError: .* the limit is 100,000,000 cells",
}

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory needs Linux")


@pytest.fixture(scope="module")
def attempts():
    threads = {"DASK_NUM_WORKERS": "2", "OPENBLAS_NUM_THREADS": "1"}  # each counts against the cap
    return subprocess.run(
        [sys.executable, "-m", "tests.limits"],
        cwd=Path(__file__).parent.parent,
        env=os.environ | threads,
        capture_output=True,
        text=True,
    )


@pytest.mark.parametrize("case", REFUSALS)
def test_just_past_a_limit(attempts, case):
    said = {name: message for name, _, message in map(json.loads, attempts.stdout.splitlines())}
    assert re.match(REFUSALS[case], said.get(case, "")), said.get(case, attempts.stderr)
