import anndata
import numpy as np
import pytest

import dasksim
from dasksim.errors import InputError


@pytest.fixture
def sets(rng):
    arrays = [rng.normal(size=(n, 2)) for n in (10, 20, 30)]
    labels = {"arm": ["x", "y", "x"], "age": [30, 41, 52]}
    return dasksim.from_arrays(arrays, labels=labels, columns=["CD3/CD4", "CD8"])


def saved(adata, folder):
    adata.write_h5ad(folder / "sets.h5ad")
    return anndata.read_h5ad(folder / "sets.h5ad")


def test_a_stored_result_survives_a_file(sets, tmp_path):
    result = dasksim.pairwise_to_zarr(sets, store=tmp_path / "out.zarr")
    adata = saved(dasksim.to_anndata(result), tmp_path)
    assert adata.obs_names.tolist() == ["0", "1", "2"]
    assert adata.obs.to_dict("list") == {
        "arm": [*"xyx"],
        "age": [30, 41, 52],
        "counts": [10, 20, 30],
    }
    np.testing.assert_array_equal(adata.obsp["distances"], result.distance)
    np.testing.assert_array_equal(adata.obsp["naive"], result.naive)
    assert adata.uns["dasksim"]["metric"] == "euclidean"


def test_other_results(sets, tmp_path):
    adata = saved(dasksim.to_anndata(dasksim.stats.corrected(sets)), tmp_path)
    assert (set(adata.obsp), "floor" in adata.obs) == ({"distances", "error"}, True)
    each = dasksim.per_coordinate(sets)
    adata = saved(dasksim.to_anndata(each), tmp_path)
    np.testing.assert_array_equal(adata.obsp["distances_CD3_CD4"], each.distance[..., 0])
    one = dasksim.to_anndata(each.distance.sel(coordinate="CD8"))
    np.testing.assert_array_equal(one.obsp["distances"], adata.obsp["distances_CD8"])


def test_refusals(sets):
    with pytest.raises(InputError, match="compared with itself"):
        dasksim.to_anndata(dasksim.pairwise(sets, sets[::-1]))
    with pytest.raises(InputError, match="not this Collection"):
        dasksim.to_anndata(sets)


def test_counts_give_way_to_a_label_and_follow_neighbors(sets):
    own = dasksim.pairwise(sets.with_labels({"other_counts": [7, 8, 9], "count": [1, 2, 3]}))
    assert own.other_counts.values.tolist() == [7, 8, 9]
    assert own.counts.values.tolist() == [10, 20, 30]
    near = dasksim.nearest(sets, k=2).compute()
    np.testing.assert_array_equal(near.other_counts, sets.counts[near["index"]])
