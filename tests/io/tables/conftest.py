import pytest

import dasksim


@pytest.fixture
def read(tmp_path):
    def read_text(text, name="points.csv", **options):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return dasksim.read(tmp_path / name, **options)

    return read_text
