import re
from pathlib import Path

import nbformat
from nbclient import NotebookClient


def test_the_example_notebook_runs(tmp_path):
    notebook = nbformat.read(Path(__file__).parents[2] / "examples/local_cluster.ipynb", 4)
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    printed = "".join(output.get("text", "") for output in outputs)
    assert int(re.search(r"(\d+)% of 300 are nearest", printed)[1]) >= 90
    assert any("widget-view" in kind for output in outputs for kind in output.get("data", {}))
