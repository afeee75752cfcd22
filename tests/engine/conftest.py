import pytest

from dasksim import solvers


@pytest.fixture
def solved(monkeypatch):
    """The pairs of different sets that reach the solver, by name."""
    seen, solve = [], solvers.solve_pairs

    def spy(a, b, rows, columns, *options):
        pairs = [(a.names[i], b.names[j]) for i, j in zip(rows, columns, strict=True)]
        seen.extend(pair for pair in pairs if pair[0] != pair[1])
        return solve(a, b, rows, columns, *options)

    monkeypatch.setattr(solvers, "solve_pairs", spy)
    return seen
