import re
from pathlib import Path

import nbformat
from nbclient import NotebookClient


def test_the_example_notebook_runs(tmp_path):
    notebook = nbformat.read(Path(__file__).parents[2] / "examples/local_cluster.ipynb", 4)
    at_once = "from dasksim.engine import progress; progress._QUIET_SECONDS = 0"
    notebook.cells.insert(0, nbformat.v4.new_code_cell(at_once))  # a quick job shows no bar
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    printed = "".join(output.get("text", "") for output in outputs)
    assert int(re.search(r"(\d+)% of 300 are nearest", printed)[1]) >= 90
    assert any("widget-view" in kind for output in outputs for kind in output.get("data", {}))
