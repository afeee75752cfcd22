"""Whether dasksim and the hand-written alternative gave the same answer."""

from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
import zarr

import dasksim


class Cells(dict):
    """Some cells of a matrix, by their index."""


def values(answer):
    """An answer's numbers as one array: distances, or the points of all sets end to end."""
    match answer:
        case Path(suffix=".csv"):
            return pd.read_csv(answer, index_col=0).to_numpy()
        case Path():
            is_result = "distance" in zarr.open_group(answer, mode="r")
            return values(dasksim.open_result(answer) if is_result else dasksim.open_zarr(answer))
        case str():  # what `dasksim compare` prints
            return float(dict(map(str.split, answer.splitlines()))["distance"])
        case xr.Dataset() | zarr.Group():
            return np.asarray(answer["points" if "points" in answer else "distance"])
        case dasksim.Collection() | dasksim.PointSet():
            return np.asarray(answer.points)
        case list():
            return np.concatenate([values(each) for each in answer])
    return np.asarray(answer)


def close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=1e-7, atol=1e-9, equal_nan=False)


def same(found, expected):
    """The check of most races."""
    if isinstance(expected, Cells):
        matrix = values(found)
        close([matrix[cell] for cell in expected], list(expected.values()))
    else:
        close(values(found), values(expected))


def same_first(found, expected):
    """The same as the first of several things that were made by hand."""
    same(found, expected[0])
