import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

import dasksim
from dasksim import metrics
from dasksim.cli import main
from dasksim.errors import InputError
from dasksim.metrics import resolve, resolve_fitting
from tests.metrics.catalogue import costs


@pytest.mark.parametrize(
    ("text", "spec"),
    [
        (" Euclidean ", "euclidean"),
        ("Russell-Rao", "russellrao"),
        ("tanimoto", "jaccard"),
        ("cosine()", "cosine"),
        ("Minkowski ( P = 3 )", "minkowski(p=3.0)"),
        ("minkowski(1)", "cityblock"),
        ("Sokal Michener(.35)", "sokalmichener(beta=0.35)"),
        ("tangent([16, 16], sides=1)", "tangent(shape=(16, 16), sides=1, sigma=0.9)"),
        ("weighted_euclidean({'a': 2})", "weighted_euclidean(w=[2.0], columns=('a',))"),
    ],
)
def test_names_as_people_type_them(text, spec):
    assert resolve(text).spec == spec


@pytest.mark.parametrize(
    ("metric", "message"),
    [
        ("euclidian", "Did you mean 'euclidean'"),
        ("mahalanobis", r"metric=dasksim.metrics.Mahalanobis.fit\(sets\)"),
        ("seuclidean", r"metric=dasksim.metrics.Standardized.fit\(sets\)"),
        (metrics.Mahalanobis, r"Mahalanobis.fit\(sets\)"),
        ("precomputed", r"Precomputed\(...\), with: table"),
        ("tangent", "missing a required argument: 'shape'"),
        ("minkowski(q=3)", "with: p"),
        ("minkowski(p=3", "cannot read"),
        ("minkowski(p=print(1))", "cannot read"),
        ("minkowski(p=3)(4)", "cannot read"),
        ("minkowski(p=3, P=4)", "cannot read"),
        ("minkowski(p=" + "[" * 5000, "cannot read"),
        ("precomputed([" + "0," * 3_000_000, "past the limit"),
        ("minkowski(p=0)", "from 0.1 to inf"),
        ("sokalmichener(2)", "beta must be a number from 0 to 1"),
        ("cosine(2)", "takes no parameters"),
        (metrics.Custom(max, key="k").spec, "stands for a function"),
        (metrics.Tangent(2, tangents=max).spec, "stands for a function"),
        (metrics.Precomputed(np.ones((257, 257))).spec, "only a digest"),
        (f"mahalanobis('triangle:{'A' * 22}==')", "cannot read"),
        ("mahalanobis('triangle:AAAA')", "cannot read"),
        ("seuclidean('vector:A')", "cannot read"),
        (np.eye(2), r"Precomputed\(table\)"),
        (None, "give a name"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_refusals(metric, message):
    with pytest.raises(InputError, match=message):
        resolve(metric)


def test_a_digest_tells_large_tables_apart():
    table = np.ones((300, 300))
    first = metrics.Precomputed(table).spec
    assert len(first) < 100
    assert first == metrics.Precomputed(table.astype(int)).spec
    table[299, 1] = 2
    assert first != metrics.Precomputed(table).spec


def test_wide_fits_are_rebuilt_from_their_text(rng):
    full = metrics.Mahalanobis.fit(rng.normal(size=(400, 257)))
    diagonal = metrics.Standardized.fit(rng.normal(size=(3, 70_000)))
    assert (resolve(full.spec).covariance == full.covariance).all()
    assert (resolve(diagonal.spec).variances == diagonal.variances).all()
    assert resolve(full.spec).spec == full.spec


def test_a_wide_fit_on_the_command_line_outlasts_growth(rng, tmp_path):
    sets, out = str(tmp_path / "sets.zarr"), str(tmp_path / "out.zarr")
    arrays = rng.normal(size=(5, 100, 260))
    for part in arrays[:4], arrays[4:]:
        dasksim.from_arrays(part).to_zarr(sets, append=len(part) == 1)
        ran = CliRunner().invoke(main, ["pairwise", sets, "-o", out, "--metric", "mahalanobis"])
        assert ran.exit_code == 0, ran.output
    expected = dasksim.pairwise(arrays, metric=metrics.Mahalanobis.fit(arrays[:4])).distance
    np.testing.assert_allclose(dasksim.open_result(out).distance, expected, atol=1e-10)
    assert "0 disagree, 0 unchecked" in CliRunner().invoke(main, ["verify", out]).output


@pytest.mark.parametrize("name", ["Mahalanobis", "seuclidean"])
def test_the_command_line_fits_once_and_then_keeps_the_fit(name, rng):
    x, grown = rng.normal(size=(2, 20, 3))
    first = resolve_fitting(name, x)
    assert first.spec == type(first).fit(x).spec
    assert resolve_fitting(name, grown, frozen=first.spec).spec == first.spec
    assert resolve_fitting(name, grown, frozen="euclidean").spec != first.spec
    small = dasksim.hypercluster([x, grown], clusters=4, metric=first)
    assert resolve_fitting(name, small).spec == first.spec
    with pytest.raises(InputError, match="fit on the originals"):
        type(first).fit(small)
    assert resolve_fitting("cosine", grown, frozen=first.spec).spec == "cosine"


numbers = st.sampled_from([0, 1, 2, -1, 0.5, 1e-320, 1e308, 10**400]) | st.floats()
literals = st.recursive(
    numbers | st.none() | st.booleans() | st.text(max_size=2) | st.just(1j) | st.just(b"a"),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=1), inner, max_size=2)
    ),
    max_leaves=5,
)
keywords = "p w beta radius shape sides sigma tangents key table mean columns true_metric".split()  # noqa: SIM905


@st.composite
def specs(draw):
    name = draw(st.sampled_from(metrics.NAMES[-9:]))
    first = draw(st.sampled_from([[1, 2], [[2, 1], [1, 2]], 0.5]) | literals)
    named = draw(st.dictionaries(st.sampled_from(keywords), literals, max_size=1))
    text = f"{name}({', '.join([repr(first), *(f'{k}={v!r}' for k, v in named.items())])})"
    at = draw(st.integers(0, 3 * len(text)))
    return text if at > len(text) else text[:at] + draw(st.text(max_size=2)) + text[at + 1 :]


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(specs())
def test_any_text_gives_a_working_metric_or_an_input_error(text):
    try:
        metric = resolve(text)
    except InputError:
        return
    assert resolve(metric.spec).spec == metric.spec
    try:
        found = costs(metric, [[0, 1], [1, 1]], [[1, 0]])
    except InputError:
        return
    assert (np.isfinite(found) & (found >= 0)).all()
