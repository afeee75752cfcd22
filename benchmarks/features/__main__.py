"""Time an area's features on a usual and a ten-times input, and check their answers.

python -m benchmarks.features pairs|collections|vectors|learning|large [WORD] [--check]

WORD keeps the features whose function has it in its name. A cell is dasksim's time, and how many
times faster that is than the hand-written alternative. --check times nothing: it only sees that the
two sides agree, on a small input.
"""

import importlib
import sys

from benchmarks.features.race import Feature
from benchmarks.timing import header


def main(area, word="", *, check=False):
    if not check:
        header("Feature", "Interface", "Usual", "Ten times", "Growth")
    for name, each in vars(importlib.import_module(f"{__package__}.{area}")).items():
        if isinstance(each, Feature) and word in name:
            each.check() if check else each.run()


if __name__ == "__main__":
    main(*(word for word in sys.argv[1:] if word != "--check"), check="--check" in sys.argv)
