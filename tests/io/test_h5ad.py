import warnings

import anndata
import dask.array as da
import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import dasksim
from dasksim.errors import InputError
from tests.collection.helpers import assert_holds
from tests.io.fcs_files import write_fcs

FORMS = [np.asarray, scipy.sparse.csr_matrix, scipy.sparse.csc_matrix]
X, PCA = np.random.default_rng(0).random((6, 3)), np.random.default_rng(1).random((6, 2))
CHOICES = [
    ({"columns": ["CD8", "CD3"]}, X[:, [2, 0]]),
    ({"columns": ["X_pca"]}, PCA),
    ({"layer": "X"}, X),
    ({"layer": "raw", "columns": ["CD4"]}, 2 * X[:, [1]]),
    ({"layer": "frame"}, PCA),
    ({"layer": "X_pca", "columns": ["X_pca_1", "size"]}, np.c_[PCA[:, 1], 1:7]),
]


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("dasksim.io.h5ad.batch_rows", lambda _: 4)


def annotated(form=np.asarray, genes=("CD3", "CD4", "CD8")):
    obs = {"donor": pd.Categorical(list("babaab")), "arm": list("qpqppq"), "size": range(1, 7)}
    obs = pd.DataFrame(obs | {"CD8": X[:, 2]}, index=list("uvwxyz"))
    obsm = {"X_pca": PCA, "frame": pd.DataFrame(PCA, obs.index, ["u", "v"])}
    with warnings.catch_warnings(action="ignore"):
        var = pd.DataFrame(index=list(genes))
        return anndata.AnnData(form(X), obs, var, obsm=obsm, layers={"raw": form(2 * X)})


def assert_donors(sets, expected):
    assert sets.names.tolist() == ["a", "b"]
    assert_holds(sets, [expected[[1, 3, 4]], expected[[0, 2, 5]]])


@pytest.mark.parametrize("form", FORMS)
def test_in_a_file_in_memory_and_backed(form):
    cells = annotated(form)
    cells.write_h5ad("cells.h5ad")
    backed = anndata.read_h5ad("cells.h5ad", backed="r")
    for options, expected in CHOICES:
        assert_donors(dasksim.read("cells.h5ad", by="donor", **options), expected)
        assert_donors(dasksim.from_anndata(cells, "donor", **options), expected)
        assert_donors(dasksim.from_anndata(backed, "donor", **options), expected)
    assert_holds(dasksim.from_anndata(backed[backed.obs.donor == "a"], "donor"), [X[[1, 3, 4]]])
    backed.file.close()
    with pytest.raises(InputError, match="matrices 'X', 'X_pca', 'frame', 'raw'"):
        dasksim.read("cells.h5ad", by="donor")


def test_dask_matrices_labels_and_weights():
    sets = dasksim.from_anndata(annotated(lambda x: da.from_array(x, 2)), "donor")
    assert_donors(sets, X)
    assert {key: values.tolist() for key, values in sets.labels.items()} == {"arm": ["p", "q"]}
    sets = dasksim.from_anndata(annotated(), "donor", labels=[], weight="size")
    assert (sets.labels, sets[0].raw_weights.tolist()) == ({}, [2, 4, 5])


def test_unused_matrices_are_not_read():
    annotated(scipy.sparse.csr_matrix).write_h5ad("cells.h5ad")
    with h5py.File("cells.h5ad", "r+") as file:
        del file["layers/raw/data"], file["X/data"], file["obsm/frame/u"]
    assert_donors(dasksim.read("cells.h5ad", by="donor", layer="X_pca"), PCA)


def test_a_repeated_gene():
    annotated(genes=["G", "H", "G"]).write_h5ad("cells.h5ad")
    assert_donors(dasksim.read("cells.h5ad", by="donor", layer="X"), X)
    assert_donors(dasksim.read("cells.h5ad", by="donor", columns=["G (2)"]), X[:, [2]])
    with pytest.raises(InputError, match="no column 'G'"):
        dasksim.read("cells.h5ad", by="donor", columns=["G"])


def test_cytometry_is_read_as_its_fcs_file_is():
    cells = annotated(genes=["Time", "FL1-A", "FL2-A"])
    cells.var["marker"] = ["", "CD3", "CD4"]
    cells.write_h5ad("cells.h5ad")
    assert_donors(dasksim.read("cells.h5ad", by="donor"), X[:, 1:])
    assert dasksim.from_anndata(cells, "donor").markers == ("CD3", "CD4")
    write_fcs("a.fcs", X[:, [2, 1]], markers=["CD4", "CD3"], dtype="<f8")
    assert dasksim.distance(dasksim.read("a.fcs"), dasksim.read("cells.h5ad")) == 0


@pytest.mark.parametrize(
    "call",
    [
        dasksim.pairwise,
        dasksim.from_arrays,
        dasksim.from_images,
        dasksim.PointSet,
        dasksim.read,
        dasksim.vectors.cdist,
        lambda cells: dasksim.hypercluster(cells, clusters=2),
        lambda cells: dasksim.pairwise([cells, cells]),
        lambda cells: dasksim.nearest(cells, k=1),
        lambda cells: dasksim.distance(cells, cells),
        lambda cells: dasksim.from_ragged(cells, [6]),
        lambda cells: dasksim.from_dataframe(cells, "donor"),
    ],
)
def test_other_calls_point_to_from_anndata(call):
    with pytest.raises(InputError, match=r"from_anndata.*to_anndata"):
        call(annotated())


def test_mistakes():
    for arguments, message in [
        ((X, "donor"), "expected an AnnData"),
        ((annotated(), None), "by must name"),
        ((annotated(), "doner"), "is it 'donor'"),
        ((annotated(), "donor", "X_umap"), "no layer 'X_umap'"),
    ]:
        with pytest.raises(InputError, match=message):
            dasksim.from_anndata(*arguments)
