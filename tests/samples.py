"""Generated files and stores with the names that the manual's examples use."""

import anndata
import flowio
import laspy
import numpy as np
import pandas as pd
from plyfile import PlyData, PlyElement

import dasksim

#: Each is a copy of ``samples/``. An example may write one of these, so they are made on demand.
STORES = ("sets.zarr", "moved/sets.zarr", "library.zarr")


def write_files(folder):
    rng = np.random.default_rng(0)
    for name in ("samples", "scans", "tubes", "cohort"):
        (folder / name).mkdir()
    for name in ("before", "after", "new", *(f"samples/s{i}" for i in range(8))):
        _table(rng, ["x", "y"]).to_csv(folder / f"{name}.csv", index=False)
    groups = np.arange(30) % 3
    cells = _table(rng, ["x", "y", "cd4", "cd8"]).assign(sample=groups, donor=groups % 2)
    cells.to_csv(folder / "cells.csv", index=False)
    quakes = _table(rng, ["latitude", "longitude"]).assign(net=groups)
    quakes.to_csv(folder / "quakes.csv", index=False)
    for name in ("new", "scans/a", "scans/b", "scans/c"):
        vertices = _table(rng, ["x", "y", "z"]).to_records(index=False)
        PlyData([PlyElement.describe(vertices, "vertex")]).write(folder / f"{name}.ply")
    survey = laspy.create(point_format=3)
    survey.x, survey.y, survey.z = rng.normal(size=(3, 30))
    survey.write(folder / "scans/d.las")
    for tube in range(4):
        _write_fcs(folder / f"tubes/tube {tube}.fcs", rng.lognormal(5 + tube % 2, size=(30, 4)))
    sheet = {"file": [f"tube {tube}.fcs" for tube in range(4)], "donor": ["ann", "bo"] * 2}
    pd.DataFrame(sheet).to_csv(folder / "tubes.csv", index=False)
    _write_cohort(folder, rng)


def _write_cohort(folder, rng):
    """Eight patients in two arms, as FCS files with a sheet and as one AnnData."""
    number = np.arange(8)
    sheet = pd.DataFrame({"file": [f"p{n}.fcs" for n in number], "arm": ["control", "case"] * 4})
    sheet = sheet.assign(site=number // 4, pair=number // 2, age=rng.uniform(20, 70, 8))
    sheet.to_csv(folder / "cohort.csv", index=False)
    tubes = [rng.lognormal([6, 5, 5 + n % 2, 5], size=(40 if n else 720, 4)) for n in number]
    for name, events in zip(sheet.file, tubes, strict=True):
        _write_fcs(folder / "cohort" / name, events)
    obs = sheet.loc[number.repeat([len(tube) for tube in tubes])].rename(
        columns={"file": "patient"}
    )
    obs.index = np.arange(len(obs)).astype(str)
    cells = anndata.AnnData(obs=obs, obsm={"X_pca": np.log(np.concatenate(tubes))})
    cells.write_h5ad(folder / "cells.h5ad")


def _write_fcs(path, events):
    names = ["FSC-A", "B1", "R1", "V1"], ["", "CD3", "CD4", "CD8"]
    with path.open("wb") as file:
        spillover = {"spillover": "2,B1,R1,1,0.1,0.05,1"}
        flowio.create_fcs(file, events.ravel().tolist(), *names, spillover)


def write_store(name):
    dasksim.read("samples").to_zarr(name)


def _table(rng, columns):
    return pd.DataFrame(rng.normal(size=(30, len(columns))), columns=columns)
