import pytest

from dasksim.solvers import multiscale, single
from dasksim.solvers.kernels import pairs


def _all_large(rule, sets, others, which, table, values, start, space):
    values[:2, start] = pairs.LARGE, values[0, start]
    return start + 1


@pytest.fixture(params=["compiled loop", "matrix-free", "refined"])
def path(request, monkeypatch):
    """Send every native solve down one path, whatever its size."""
    if request.param != "compiled loop":
        monkeypatch.setattr(pairs, "solve_small", _all_large)
        monkeypatch.setattr(multiscale, "_COARSEST", 12)
    if request.param == "refined":
        monkeypatch.setattr(single, "proven", lambda *_: False)
    return request.param
