"""The lowest of many cones: min over j of cost(x, y_j) + height_j."""

from dasksim.core.block import Array
from dasksim.jit.policy import kernel
from dasksim.jit.simd import advance, least, load, minimum, pointer, splat


@kernel
def lowest_in_rows(costs: Array, heights: Array, lowest: Array) -> None:
    """The lowest cone in each row of the costs.

    The width is a multiple of 32: four minima are kept, so that none waits for the last.
    """
    width, tips = costs.shape[1], pointer(heights)
    for i in range(len(costs)):
        row = advance(pointer(costs), i * width)
        first = second = third = fourth = splat(lowest[i])
        for j in range(0, width, 32):
            first = minimum(first, load(row, j) + load(tips, j))
            second = minimum(second, load(row, j + 8) + load(tips, j + 8))
            third = minimum(third, load(row, j + 16) + load(tips, j + 16))
            fourth = minimum(fourth, load(row, j + 24) + load(tips, j + 24))
        lowest[i] = least(minimum(minimum(first, second), minimum(third, fourth)))
