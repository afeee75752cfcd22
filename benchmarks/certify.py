"""Solve many seeded random and degenerate problems, and check the certificate of each."""

import argparse

from benchmarks.timing import timed
from tests.solver.problems import certify, problem


def holds(seed):
    largest = 3000 if seed % 500 == 0 else 300 if seed % 20 == 0 else 60
    try:
        certify(*problem(seed, largest))
    except Exception as error:
        print(f"seed {seed}, up to {largest} points: {error!r}", flush=True)
        return False
    return True


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int, nargs="?", default=100_000)
    count = parser.parse_args().count
    seconds, valid = timed(lambda: sum(map(holds, range(count))))
    print(f"{valid:,} of {count:,} certificates are valid ({seconds:.0f} s)")
    raise SystemExit(valid != count)


if __name__ == "__main__":
    main()
