"""Packing users' files, beside reading the same files with pandas.

python -m benchmarks.files long|small FOLDER [make]

``long`` is a CSV of 2 GB whose rows are not grouped, and ``small`` is 10,000 files; each also at a
tenth of the size. The files are made in FOLDER if they are not there (``make`` stops after that).
Each timing is of a whole process, start-up included.
"""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from benchmarks.timing import header, row, timed

SAMPLES = 1000
PACK = "from dasksim.cli import main; main(standalone_mode=False)"
PEAK = "from benchmarks.timing import peak_megabytes; print(peak_megabytes())"
PANDAS = "import glob, sys, pandas; [pandas.read_csv(f) for f in glob.glob(sys.argv[1])]"


def measure(code, *arguments):
    """Seconds and peak megabytes of a new Python process."""
    command = [sys.executable, "-c", f"{code}; {PEAK}", *map(str, arguments)]
    seconds, child = timed(lambda: subprocess.run(command, capture_output=True, check=True))
    return seconds, float(child.stdout.split()[-1])


def columns(rng, rows):
    return {name: rng.normal(size=rows).round(6) for name in "abcdef"}


def make_long(path, size):
    rng, names = np.random.default_rng(0), pa.array([f"s{n:04}" for n in range(SAMPLES)])
    with path.open("wb") as file:
        while file.tell() < size:
            rows = {"sample": names.take(rng.integers(SAMPLES, size=10**5))} | columns(rng, 10**5)
            options = pyarrow.csv.WriteOptions(include_header=not file.tell(), quoting_style="none")
            pyarrow.csv.write_csv(pa.table(rows), file, options)


def make_small(folder, count):
    rng = np.random.default_rng(0)
    folder.mkdir()
    for number in range(count):
        table = pa.table(columns(rng, rng.integers(20, 300)))
        pyarrow.csv.write_csv(table, folder / f"{number:05}.csv")


def cases(kind, folder):
    """A title, the files' glob and the options of ``pack``, for each size."""
    for tenths in (1, 10):
        path = folder / (f"long{tenths}.csv" if kind == "long" else f"small{tenths}")
        if kind == "long":
            path.exists() or make_long(path, tenths * 2e8)
            options = ["--by", "sample", "--columns", "a,b,c,d,e,f"]
            yield f"{tenths / 5:g} GB, {SAMPLES:,} sets, rows in random order", path, options
        else:
            path.exists() or make_small(path, tenths * 1000)
            yield f"{tenths * 1000:,} files of 20 to 300 rows", path / "*.csv", []


def main(kind, folder, make=None):
    Path(folder).mkdir(exist_ok=True)
    inputs, store = list(cases(kind, Path(folder))), Path(folder, "sets.zarr")
    header("CSV with six coordinates", "`dasksim pack`", "`pandas.read_csv`", "Time ratio")
    for title, files, options in [] if make else inputs:
        ours, theirs = measure(PACK, "pack", files, "-o", store, *options), measure(PANDAS, files)
        shutil.rmtree(store)
        cells = [f"{seconds:.1f} s, {memory:,.0f} MB" for seconds, memory in (ours, theirs)]
        row(title, *cells, ours[0] / theirs[0])


if __name__ == "__main__":
    main(*sys.argv[1:])
