import pytest

from tests.metrics.test_examples import run  # noqa: F401


@pytest.fixture
def close_figures():
    import matplotlib.pyplot as plt

    plt.switch_backend("agg")
    yield
    plt.close("all")
