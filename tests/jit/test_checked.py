"""The checked mode reports each kind of access that misses its buffer, and no other."""

from tests.jit.test_cache import python

KERNELS = """
import os
os.environ["DASKSIM_CHECK_BOUNDS"] = {mode!r}
import numpy as np
from dasksim.jit.memory import aligned
from dasksim.jit.policy import kernel, step
from dasksim.jit.simd import advance, load, pointer, reinterpret, store, total, transpose

@step
def touch(kind, cells, at):
    if kind == 0:
        return cells[at]
    if kind == 1:
        cells[at] = 1
    if kind == 2:
        return total(load(cells, at))
    if kind == 3:
        store(advance(cells, at), 0, 1.0)
    if kind == 4:
        return reinterpret(cells, np.float32)[at]
    if kind == 5:
        transpose(advance(cells, at), 8, cells, 8)
    if kind == 6:
        transpose(cells, 8, advance(cells, at), 8)
    return 0.0

@kernel
def run(kind, rows, at):
    if kind == 7:
        return rows[0, at]
    if kind == 8:
        own = np.zeros(5)
        return pointer(own)[at] + own[0]
    return touch(kind, advance(pointer(rows[1]), -8), at)

def allowed(kind, rows):
    def passes(at):
        try:
            run(kind, rows, at)
        except IndexError:
            return False
        return True
    places = list(filter(passes, range(-20, 200)))
    return f"{{places[0]}}..{{places[-1]}}"
"""


def test_each_access_is_allowed_up_to_the_edge_of_its_buffer_and_no_further(tmp_path):
    program = """
print(*(allowed(kind, np.zeros((30, 8))[10:19]) for kind in range(9)))
print(allowed(2, aligned((9, 8))))
"""
    unchecked = KERNELS.format(mode="0") + "run(0, np.zeros((9, 8)), 0)"
    python(tmp_path, unchecked)  # whose cached code must not be taken for the checked
    scalars, lanes, squares = ["0..71"] * 2, ["0..64"] * 2, ["0..8"] * 2
    expected = [*scalars, *lanes, "0..143", *squares, "-8..7", "0..4", "-8..72"]
    assert python(tmp_path, KERNELS.format(mode="1") + program) == (expected, True)
    assert python(tmp_path, KERNELS.format(mode="1") + program) == (expected, False)
