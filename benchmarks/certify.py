"""Solve many seeded random and degenerate problems, and check the certificate of each."""

import argparse

from benchmarks.timing import header, row
from tests.solver.degenerate import degenerate
from tests.solver.problems import certify, problem


def holds(seed):
    """One problem in five is of the degenerate families."""
    largest = 3000 if seed % 500 == 0 else 300 if seed % 20 == 0 else 60
    if spoiled := seed % 5 == 1:
        largest = 1200 if seed % 505 == 1 else 2 + seed % 97
    try:
        certify(*degenerate(seed // 5, largest)[1] if spoiled else problem(seed, largest))
    except Exception as error:
        print(f"seed {seed}, up to {largest} points: {error!r}", flush=True)
        return False
    return True


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int, nargs="?", default=100_000)
    count = parser.parse_args().count
    valid = sum(map(holds, range(count)))
    header("Problems", "Valid certificates")
    row(f"{count:,}", f"{valid:,}")
    raise SystemExit(valid != count)


if __name__ == "__main__":
    main()
