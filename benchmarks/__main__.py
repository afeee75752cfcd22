"""Run every benchmark that the manual quotes, one after another, and rewrite its tables.

python -m benchmarks [WORD]     (only the commands that have that word)

In a page of ``docs/``, the comment ``<!-- python -m benchmarks.NAME ARGUMENTS -->`` stands above
the one table that this command prints. Set DASKSIM_DATA, and leave the machine alone meanwhile.
"""

import re
import subprocess
import sys
from functools import partial
from pathlib import Path

from benchmarks.timing import timed

ROOT = Path(__file__).parent.parent
MARKED = re.compile(r"^<!-- python (-m benchmarks\..+) -->\n\n(?:\|.*\n)*\n?", re.MULTILINE)


def table(arguments):
    run = partial(subprocess.run, cwd=ROOT, stdout=subprocess.PIPE, text=True, check=True)
    seconds, child = timed(partial(run, [sys.executable, *arguments.split()]))
    print(f"{seconds:5.0f} s  python {arguments}", flush=True)
    return "".join(line for line in child.stdout.splitlines(True) if line.startswith("|"))


def main(word=""):
    for page in sorted(ROOT.glob("docs/*.md")):
        for arguments in MARKED.findall(page.read_text()):
            if word in arguments:
                marker = f"<!-- python {arguments} -->\n\n"
                lines, text = table(arguments), page.read_text()
                (old,) = (found[0] for found in MARKED.finditer(text) if found[1] == arguments)
                page.write_text(text.replace(old, f"{marker}{lines}\n").rstrip() + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
