"""The code blocks of the README and of each docs page run, and their links lead somewhere."""

import re
import shlex
import shutil
from contextlib import nullcontext
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path

import pytest
from click.testing import CliRunner

from dasksim.cli import cluster, main
from tests import samples

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page):
    """The language and text of each block. Output, diagrams and S3 calls are not code here."""
    found = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)
    return [(language, text) for language, text in found if language not in ("text", "mermaid")]


@pytest.fixture(scope="module")
def sample_files(tmp_path_factory):
    samples.write_files(folder := tmp_path_factory.mktemp("samples"))
    return folder


def run_command(words):
    """Run a dasksim command. Others install or measure, so only what they name is looked for."""
    match words:
        case ["dasksim", *arguments]:
            for before, word in pairwise(arguments):
                if word in samples.STORES and before != "-o" and not Path(word).exists():
                    samples.write_store(word)
            result = CliRunner().invoke(main, arguments, catch_exceptions=False)
            assert result.exit_code == 0, f"{shlex.join(words)}\n{result.output}"
        case ["make", target, *_]:
            assert f"\n{target}:" in (ROOT / "Makefile").read_text()
        case ["python" | "python3", "-m", module, *_]:
            assert find_spec(module)
        case ["python", script, *_]:
            assert (ROOT / script).is_file()
        case _:
            assert words[:2] in ([], ["pip", "install"])


@pytest.mark.parametrize("page", [*filter(blocks, PAGES)], ids=lambda page: page.name)
def test_code_blocks(page, sample_files, tmp_path, monkeypatch):
    shutil.copytree(sample_files, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    monkeypatch.setattr(cluster, "_local_cluster", nullcontext)  # not 16 processes: threads
    namespace = {"__name__": "__main__"}
    for number, (language, text) in enumerate(blocks(page), 1):
        if language == "sh":
            for store in re.findall(r"-o (\w+\.zarr)", text):  # a Python block may be its twin
                shutil.rmtree(store, ignore_errors=True)
            for line in text.replace("\\\n", "").splitlines():
                run_command(shlex.split(line, comments=True))
        else:
            assert language == "python"
            exec(compile(text, f"{page.name}, block {number}", "exec"), namespace)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_page_and_public_name_can_be_found():
    import dasksim

    readme, api = (
        (ROOT / name).read_text(encoding="utf-8") for name in ("README.md", "docs/api.md")
    )
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []
    assert [name for name in dasksim.__all__ if f"`{name}" not in api] == []
