from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

import dasksim
from dasksim.errors import InputError
from tests.collection.helpers import assert_holds


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def stack(rng):
    """Values that the high byte alone would lose."""
    return rng.choice(np.uint16([0, 3, 200, 40_000]), size=(5, 6, 7))


def assert_shows(path, pixels, **options):
    sets = dasksim.read(path, **options)
    assert_holds(sets, [np.argwhere(pixels)] * len(sets), [pixels[pixels > 0]] * len(sets))


def test_eight_bits_in_every_format(rng):
    grey = rng.integers(3, size=(4, 5), dtype=np.uint8)
    image = Image.fromarray(grey)
    for name in ("a.png", "b.pgm", "c.gif", "d.tif"):
        image.save(name)
    image.convert("RGB").save("e.bmp")
    image.convert("RGBA").save("f.tif", compression="tiff_lzw")
    image.convert("LA").save("g.png")
    assert_shows(".", grey)
    image.convert("P").save("h.tif")
    assert dasksim.distance(dasksim.read("h.tif"), dasksim.read("a.png")) == 0


def test_sixteen_bits(stack):
    grey, rgb = stack[0], np.dstack([stack[0]] * 3)
    Image.fromarray(grey).save("a.png")
    Path("b.png").write_bytes(imagecodecs.png_encode(rgb))
    Path("c.png").write_bytes(imagecodecs.png_encode(np.dstack([grey, grey * 0 + 65535])))
    tifffile.imwrite("d.tif", rgb, photometric="rgb", byteorder=">")
    tifffile.imwrite("e.tif", [grey] * 3, photometric="rgb", planarconfig="separate")
    tifffile.imwrite("f.tif", 65535 - grey, photometric="miniswhite")
    assert_shows(".", grey)


def test_stacks(stack):
    tifffile.imwrite("a.tif", stack, imagej=True, truncate=True)  # one directory
    tifffile.imwrite("b.tif", stack, ome=True, metadata={"axes": "ZYX"})
    first, *others = map(Image.fromarray, stack)
    first.save("c.tif", save_all=True, append_images=others)
    for plane in stack:
        tifffile.imwrite("d.tif", plane, append=True)
    Path("a.tif").write_bytes(Path("a.tif").read_bytes().replace(b"channels=5", b"slices=5  "))
    assert_shows(".", stack)


def test_a_stack_that_is_cut_short(stack):
    tifffile.imwrite("a.tif", stack, imagej=True, truncate=True, metadata={"axes": "ZYX"})
    Path("a.tif").write_bytes(Path("a.tif").read_bytes()[:-100])
    with pytest.raises(InputError, match=r"a\.tif"):
        dasksim.read("a.tif")


def test_hyperstacks(stack):
    both = np.stack([stack, stack[::-1]], axis=1)
    tifffile.imwrite("a.tif", both, imagej=True, metadata={"axes": "ZCYX"})
    with pytest.raises(InputError, match="2 channels; choose one with layer="):
        dasksim.read("a.tif")
    assert_shows("a.tif", stack[::-1], layer="2")
    tifffile.imwrite("b.tif", both, imagej=True, metadata={"axes": "TZYX"})
    with pytest.raises(InputError, match="axes TZYX"):
        dasksim.read("b.tif")
    assert_shows("b.tif", both, columns=["time", "frame", "row", "column"])


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_images_are_turned_as_a_viewer_would(rng, suffix, orientation):
    image = Image.fromarray(rng.integers(3, size=(4, 5), dtype=np.uint8))
    image.getexif()[274] = orientation
    image.save(f"a{suffix}", exif=image.getexif())
    assert_shows(f"a{suffix}", np.asarray(ImageOps.exif_transpose(image)))


def test_what_has_no_one_meaning_as_weights(stack):
    Image.new("RGB", (2, 2), "red").save("colour.png")
    tifffile.imwrite("colour.tif", np.moveaxis(stack[:3], 0, -1), photometric="rgb")
    Image.new("L", (2, 2), 9).save("transparency.png", transparency=9)
    Image.fromarray(stack[0]).save("transparency.16.png", transparency=200)
    tifffile.imwrite("negative.tif", np.int8([[1, -5]]))
    for part in (stack[0], stack[1, :3]):
        tifffile.imwrite("2 separate.tif", part, append=True)
    for path in Path().iterdir():
        with pytest.raises(InputError, match=f"(has|holds) {path.name.partition('.')[0]}"):
            dasksim.read(path)
