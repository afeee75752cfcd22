"""Time an area's features on a tiny, a usual and a ten-times input.

python -m benchmarks.features pairs|collections|vectors|learning|large [WORD]

WORD keeps the features whose function has it in its name. A cell is dasksim's time, and how many
times faster that is than the hand-written alternative. Growth is from the usual input to the next.
"""

import importlib
import sys

from benchmarks.features.race import Feature
from benchmarks.timing import header


def main(area, word=""):
    header("Feature", "Interface", "Tiny", "Usual", "Ten times", "Growth")
    for name, each in vars(importlib.import_module(f"{__package__}.{area}")).items():
        if isinstance(each, Feature) and word in name:
            each.run()


if __name__ == "__main__":
    main(*sys.argv[1:])
