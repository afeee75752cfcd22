"""Run every benchmark that the manual quotes, one after another, and rewrite its tables.

python -m benchmarks [WORD]     (only the commands that have that word)

In a page, the comment ``<!-- python -m benchmarks.NAME ARGUMENTS -->`` stands above the one table
that this command prints. Set DASKSIM_DATA, and leave the machine alone meanwhile.
"""

import re
import subprocess
import sys
from functools import partial
from pathlib import Path

from benchmarks.timing import timed

ROOT = Path(__file__).parent.parent
MARKED = re.compile(r"^<!-- python (-m benchmarks\..+) -->\n+(?:\|.*\n)*\n?", re.MULTILINE)


def rewrite(page, arguments):
    """Run one command and put its table in the page; say whether it ran."""
    run = partial(subprocess.run, cwd=ROOT, stdout=subprocess.PIPE, text=True)
    seconds, child = timed(partial(run, [sys.executable, *arguments.split()]))
    print(f"{seconds:5.0f} s  python {arguments}{'  FAILED' * bool(child.returncode)}", flush=True)
    if not child.returncode:
        table = "".join(line for line in child.stdout.splitlines(True) if line.startswith("|"))
        text = page.read_text()
        (old,) = (found[0] for found in MARKED.finditer(text) if found[1] == arguments)
        new = f"<!-- python {arguments} -->\n\n{table}\n"
        page.write_text(text.replace(old, new).rstrip() + "\n")
    return not child.returncode


def main(word=""):
    pages = [*sorted(ROOT.glob("docs/*.md")), ROOT / "benchmarks/README.md"]
    commands = [(page, found) for page in pages for found in MARKED.findall(page.read_text())]
    ran = [rewrite(page, arguments) for page, arguments in commands if word in arguments]
    sys.exit(not all(ran))


if __name__ == "__main__":
    main(*sys.argv[1:])
