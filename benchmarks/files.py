"""Packing a CSV file that is larger than the memory it may use, beside reading it with pandas.

python -m benchmarks.files

Each figure is of a whole process, start-up included. It needs 5 GB in the temporary folder.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from benchmarks.timing import header, row, timed

SETS, ROWS = 1000, 10**6
PACK = "from dasksim.cli import main; main(standalone_mode=False)"
PEAK = "from benchmarks.timing import peak_megabytes; print(peak_megabytes())"
PANDAS = "import sys, pandas; pandas.read_csv(sys.argv[1])"


def measure(code, *arguments):
    """Seconds and peak megabytes of a new Python process."""
    command = [sys.executable, "-c", f"{code}; {PEAK}", *map(str, arguments)]
    seconds, child = timed(lambda: subprocess.run(command, capture_output=True, check=True))
    return seconds, float(child.stdout.split()[-1])


def shuffled_rows():
    rng, names = np.random.default_rng(0), pa.array([f"s{n:04}" for n in range(SETS)])
    columns = [names.take(rng.integers(SETS, size=ROWS)), *rng.normal(size=(6, ROWS)).round(6)]
    options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
    pyarrow.csv.write_csv(
        pa.table(columns, list("sabcdef")), out := pa.BufferOutputStream(), options
    )
    return out.getvalue()


def main():
    header("CSV with six coordinates", "`dasksim pack`", "`pandas.read_csv`", "Time ratio")
    rows = shuffled_rows()
    with tempfile.TemporaryDirectory() as folder:
        path, store = Path(folder, "long.csv"), Path(folder, "sets.zarr")
        path.write_text("sample,a,b,c,d,e,f\n")
        for gigabytes in (0.2, 2):
            with path.open("ab") as file:
                while file.tell() + len(rows) / 2 < gigabytes * 1e9:
                    file.write(rows)
            ours = measure(PACK, "pack", path, "-o", store, "--by=sample", "--columns=a,b,c,d,e,f")
            shutil.rmtree(store)
            theirs = measure(PANDAS, path)
            cells = [f"{seconds:.1f} s, {memory:,.0f} MB" for seconds, memory in (ours, theirs)]
            row(f"{gigabytes} GB, {SETS:,} sets, rows in random order", *cells, ours[0] / theirs[0])


if __name__ == "__main__":
    main()
