"""The time from starting Python to a first distance, with an empty kernel cache and a full one."""

import os
import subprocess
import sys
import tempfile

from benchmarks.timing import header, row, timed

SCRIPT = "import dasksim; dasksim.distance([[0, 0], [1, 0]], [[0, 1], [1, 1]])"


def main():
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"NUMBA_CACHE_DIR": cache}

        def first_distance():
            subprocess.run([sys.executable, "-c", SCRIPT], env=environment, check=True)

        cold, warm = timed(first_distance)[0], timed(first_distance, repeats=3)[0]
    header("A new process's first distance", "Seconds")
    row("compiling the kernels", cold)
    row("with the kernels cached", warm)


if __name__ == "__main__":
    main()
