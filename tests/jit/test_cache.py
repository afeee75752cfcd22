"""A cached kernel is always the code that the process would have compiled."""

import os
import subprocess
import sys
from pathlib import Path

import dasksim

IMPORTS = {
    "from package.constants import VALUE": "VALUE",
    "from package.constants import (\n    VALUE as RENAMED,\n)": "RENAMED",
    "from package import (\n    constants,\n)": "constants.VALUE",
    "import package.constants": "package.constants.VALUE",
    "import package.constants as alias": "alias.VALUE",
    "from .constants import *": "VALUE",
    "from . import steps": "steps.get()",
    "from .steps import enclosed": "enclosed()",
    "from .steps import plain": "plain()",
    "from .constants import TABLE": "TABLE[0]",
}
STEPS = """
from dasksim.jit.policy import shared, step
from .constants import VALUE
get, plain = step(lambda: VALUE), shared(lambda: VALUE)
enclosed = (lambda value: step(lambda: value))(VALUE)
"""
KERNEL = "from dasksim.jit.policy import kernel\n{}\n@kernel\ndef run({}):\n    return {}\n"


def constants(value):
    return f"import numpy\nVALUE = {value}\nTABLE = numpy.array([{value}])\n"


def python(folder, program):
    """What a new process prints, and whether it compiled."""
    path = os.pathsep.join([str(folder), str(Path(dasksim.__file__).parents[1])])
    settings = {"NUMBA_CACHE_DIR": str(folder / "cache"), "PYTHONPATH": path}
    command = [sys.executable, "-B", "-c", program]
    run = subprocess.run(
        command, cwd=folder, env=os.environ | settings, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr
    return run.stdout.split(), "compiling" in run.stderr


def test_an_edit_is_seen_through_every_import_even_if_made_while_a_process_is_open(tmp_path):
    package = tmp_path / "package"
    package.mkdir()
    (package / "constants.py").write_text(constants(1))
    (package / "steps.py").write_text(STEPS)
    for k, (statement, value) in enumerate(IMPORTS.items()):
        (package / f"k{k}.py").write_text(KERNEL.format(statement, "", value))
    count = len(IMPORTS)
    run_all = f"for k in range({count}): print(__import__(f'package.k{{k}}', fromlist='*').run())"
    edit = f"import package.constants; open('package/constants.py', 'w').write({constants(2)!r})\n"
    assert python(tmp_path, edit + run_all) == (["1"] * count, True)
    assert python(tmp_path, run_all) == (["2"] * count, True)
    (package / "steps.py").write_text("# A comment changes no code.\n" + STEPS)
    assert python(tmp_path, run_all) == (["2"] * count, False)


def test_a_reloaded_kernel_is_the_new_one(tmp_path):
    (tmp_path / "edited.py").write_text(KERNEL.format("", "", 1))
    program = f"""
import importlib, edited
print(edited.run())
open("edited.py", "w").write({KERNEL.format("", "", 22)!r})
print(importlib.reload(edited).run())
"""
    assert python(tmp_path, program)[0] == ["1", "22"]


def test_the_order_of_an_arguments_fields_is_seen(tmp_path):
    for fields, expected in ("a b", "1"), ("b a", "2"):
        pair = f"import collections\nPair = collections.namedtuple('Pair', {fields!r})"
        (tmp_path / "edited.py").write_text(KERNEL.format(pair, "pair", "pair.a"))
        assert python(tmp_path, "from edited import *; print(run(Pair(1, 2)))")[0] == [expected]


def test_an_edit_to_the_operators_of_lanes_is_seen(tmp_path):
    (tmp_path / "dasksim").mkdir()
    source = Path(dasksim.__file__).parent
    (tmp_path / "dasksim/__init__.py").touch()
    (tmp_path / "dasksim/jit").mkdir()
    for file in source.glob("jit/*.py"):
        (tmp_path / "dasksim/jit" / file.name).write_text(file.read_text())
    lanes = "from dasksim.jit.simd import splat, total"
    (tmp_path / "edited.py").write_text(KERNEL.format(lanes, "", "total(splat(3.0) * 2.0)"))
    edit = """
import dasksim.jit.simd as simd, pathlib
file = pathlib.Path(simd.__file__)
file.write_text(file.read_text().replace('"fmul"', '"fadd"'))
"""
    run = "import edited; print(edited.run())"
    assert python(tmp_path, edit + run)[0] == ["48.0"]
    assert python(tmp_path, run)[0] == ["40.0"]
