import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

from dasksim.errors import InputError
from dasksim.metrics import Tangent
from tests.metrics.catalogue import costs, least_squares

both_sides = pytest.mark.parametrize("sides", [1, 2])


def blob(turn=0.0, stretch=(1, 1), shift=(0, 0)):
    y, x = np.mgrid[-20:21, -24:25] - np.reshape(shift, (2, 1, 1))
    y, x = y * np.cos(turn) + x * np.sin(turn), x * np.cos(turn) - y * np.sin(turn)
    y, x = y * stretch[0], x * stretch[1]
    return np.exp(-((y - 3) ** 2) / 60 - (x + 2) ** 2 / 20) + np.exp(-(y**2 + (x - 9) ** 2) / 20)


@pytest.mark.parametrize(
    "moved",
    [
        blob(shift=(0.2, -0.1)),
        blob(turn=0.02),
        blob(stretch=(1.02, 1.02)),
        blob(stretch=(1.02, 0.98)),
    ],
)
def test_a_small_transformation_nearly_vanishes(moved):
    x, y = moved.reshape(1, -1), blob().reshape(1, -1)
    assert costs(Tangent(moved.shape, 1, sigma=0.6), x, y) < 0.06 * np.linalg.norm(x - y)


@both_sides
def test_blank_near_and_dependent_images(sides, rng):
    metric = Tangent((8, 8), sides)
    image = ndimage.gaussian_filter(rng.random((8, 8)), 1).ravel()
    dot, stripes = np.eye(64)[27], np.tile([0.0, 1], 32)
    nudged = [image + size * rng.normal(size=64) for size in (1e-1, 1e-2, 1e-3, 1e-4)]
    x = np.array([np.zeros(64), np.ones(64), dot, stripes, image, 2 * image, image + 50, *nudged])
    found = costs(metric, x, x)
    assert_allclose(found, least_squares(metric, x, x), rtol=1e-10, atol=1e-13)
    assert not found.diagonal().any()


@both_sides
@pytest.mark.parametrize("scale", [1e-200, 255, 1e200])
def test_the_distance_scales_with_the_pixels(sides, scale, rng):
    metric, x = Tangent((6, 5), sides), rng.random((5, 30))
    assert_allclose(costs(metric, x * scale, x * scale), costs(metric, x, x) * scale, rtol=1e-11)


@both_sides
@pytest.mark.parametrize(("dims", "rank"), [(11, 1), (11, 4), (40, 12), (3, 5)])
def test_the_users_own_tangents(sides, dims, rank, rng):
    x, tangents = rng.normal(size=(19, dims)), rng.normal(size=(19, rank, dims))
    tangents[::2, -1] = 3 * tangents[::2, 0]
    tangents[::3, 0] = 0
    rows = np.hstack([x, tangents.reshape(19, -1)])
    attached = Tangent(dims, sides, tangents=rank)
    found = costs(attached, rows, rows)
    assert_allclose(found, least_squares(attached, rows, rows), rtol=1e-10, atol=1e-12)
    assert_array_equal(costs(Tangent(dims, sides, tangents=lambda _: tangents), x, x), found)


def test_one_side_uses_the_second_points_tangents():
    metric = Tangent(2, 1, tangents=1)
    assert costs(metric, [[0, 0, 1, 0]], [[3, 4, 0, 1]]) == pytest.approx(3)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Tangent(256), r"\(height, width\)"),
        (lambda: Tangent((4, 0)), "positive whole numbers"),
        (lambda: Tangent((4, 4), 3), "1 or 2"),
        (lambda: Tangent((4, 4), sigma=0), "sigma"),
        (lambda: Tangent(4, tangents=np.eye(4)), "function of the points"),
        (lambda: costs(Tangent((4, 4)), [[1] * 15], [[1] * 15]), "15 coordinates.* takes 16"),
        (lambda: costs(Tangent(2, tangents=lambda x: x), [[1, 2]], [[1, 2]]), r"\(1, r, 2\) were"),
        (lambda: costs(Tangent(1, tangents=lambda x: [[[np.nan]]]), [1], [1]), "finite"),
    ],
)
def test_refusals(make, message):
    with pytest.raises(InputError, match=message):
        make()
