"""The gate of the calls on one pair, POT as a solver, and the kernel cache."""

import os
import subprocess
import sys

import numpy as np
import ot
import pytest

from dasksim import PointSet, compare, distance, transport
from dasksim.errors import InputError, SolverError
from tests.oracle import reference

GOOD = [[0, 0], [1, 1]]


@pytest.mark.parametrize("call", [distance, compare, transport])
@pytest.mark.parametrize(
    ("bad", "options", "message"),
    [
        ([[0, np.nan]], {}, "set 'b', point 0: coordinate 1 is nan"),
        (np.array([[0, 1], [np.inf, 0]]), {}, "set 'b', point 1: coordinate 0 is inf"),
        (np.empty((0, 2)), {}, "set 'b' is empty"),
        ([[0, 1, 2]], {}, "set 'b' has 3 coordinates but set 'a' has 2"),
        (np.ma.masked_equal(GOOD, 1), {}, "set 'b' has masked"),
        ([["0", "1"]], {}, "not text"),
        ([[1j, 0]], {}, "not complex"),
        (GOOD, {"metric": "euclidian"}, "Did you mean 'euclidean'"),
        (GOOD, {"solver": "simplex"}, "choose from native, pot"),
    ],
)
def test_refusals(call, bad, options, message):
    with pytest.raises(InputError, match=message):
        call(GOOD, bad, **options)


def test_any_layout_of_the_input(rng):
    x, y = rng.normal(size=(2, 20, 6)).astype(np.float32)
    frozen = x.astype(float)
    frozen.flags.writeable = False
    for same in (frozen, np.asfortranarray(frozen), np.repeat(frozen, 2, axis=0)[::2]):
        assert distance(same, y) == distance(x, y)


def test_distances_too_far_apart_in_size_raise():
    with pytest.raises(SolverError, match=r"set 'a' against set 'b'.*range of float64"):
        distance([[1e200, 0]], [[1e200, 1e-200]])


@pytest.mark.parametrize("scale", [1, 1e-20, 1e-150, 1e150])
@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "chebyshev"])
def test_pot_agrees_at_any_scale(rng, scale, metric):
    x, y, p = rng.normal(size=(60, 2)), rng.normal(size=(50, 2)), rng.integers(3, size=60)
    a, b = PointSet(x * scale, p), y * scale
    native = compare(a, b, metric=metric)
    assert compare(a, b, metric=metric, solver="pot") == pytest.approx(native, rel=1e-11, abs=0)
    cost, plan, (u, v) = transport(a, b, metric=metric, solver="pot")
    np.testing.assert_allclose([cost, a.weights @ u + v.mean()], native.kantorovich, rtol=1e-11)
    np.testing.assert_allclose(plan.sum(axis=1), a.weights, atol=1e-14)


def test_pot_on_a_set_against_itself(rng):
    x, order = rng.normal(size=(50, 3)), rng.permutation(50)
    assert distance(x, x[order], solver="pot") == 0


def test_pot_is_refused_where_it_is_wrong(rng):
    x, y = rng.normal(size=(2, 80, 2))
    with pytest.raises(SolverError, match="use solver='native'"):
        distance([*x, [1e16, 0]], [*y, [1e16, 8]], solver="pot")


def test_pot_is_refused_when_it_stops_early(rng, monkeypatch):
    emd, (x, y) = ot.emd, rng.normal(size=(2, 80, 2))
    assert distance(x, y, solver="pot") == pytest.approx(reference(x, y)[0])
    monkeypatch.setattr(ot, "emd", lambda *args, **_: emd(*args, numItermax=200, log=True))
    with pytest.warns(UserWarning, match="numItermax"), pytest.raises(SolverError):
        distance(x, y, solver="pot")


def python(script, **environment):
    command = [sys.executable, "-c", script]
    options = {"env": os.environ | environment, "capture_output": True, "text": True}
    return subprocess.run(command, check=True, **options)


def test_one_small_pair_imports_no_heavy_library():
    script = "import sys, dasksim; dasksim.distance([[0, 1]], [[1, 2]]); print(*sys.modules)"
    loaded = set(python(script).stdout.split())
    assert not loaded & {"dask", "distributed", "ot", "pandas", "sklearn", "xarray", "zarr"}


ONE_KERNEL = """
import numpy as np
from dasksim.solvers.kernels.ordering import order_in_space
order = np.arange(8)
order_in_space(-np.arange(8.0)[:, None], order)
print(sorted(order[:4].tolist()))
"""


def test_the_cache_is_announced_reused_and_mended(tmp_path):
    def compiles(folder):
        run = python(ONE_KERNEL, NUMBA_CACHE_DIR=str(folder))
        assert run.stdout == "[4, 5, 6, 7]\n"
        return "compiling" in run.stderr

    assert compiles(tmp_path)
    assert not compiles(tmp_path)
    (file,) = (tmp_path / "dasksim").iterdir()
    file.write_bytes(file.read_bytes()[:1000])
    assert compiles(tmp_path)
    assert compiles(file)  # no folder can be made there


def test_pot_is_certified_where_its_potentials_are_rough(rng):
    x, p = rng.normal(size=(300, 2)), rng.random(300)
    x, y = PointSet(x, p), PointSet(x + 0.01 * rng.normal(size=x.shape), p)
    native = compare(x, y, metric="sqeuclidean")
    assert compare(x, y, metric="sqeuclidean", solver="pot") == pytest.approx(native, rel=1e-11)
