"""Sphinx's settings for `make docs`.

The source folder is the repository's root, so that a link works both there and in the site.
"""

from pathlib import Path

from pygments.lexers.special import TextLexer

import dasksim

ROOT = Path(__file__).parent.parent
# A page of docs/ that is not named here goes at the end of the first part.
NAVIGATION = {
    "How to use it": [
        *("guides", "api", "collections", "files", "formats", "preprocessing", "pairwise"),
        *("stores", "large-sets", "metrics", "vectors", "nearest", "statistics", "learning"),
        *("plots", "cli", "clusters", "limits"),
    ],
    "Reference": ["reference/dasksim", "reference/*", "../CHANGELOG"],
    "How it works": ["solver", "bounds", "store-format", "architecture"],
    "Measurements": ["performance", "experiments", "../benchmarks/README"],
}

project, release = "dasksim", dasksim.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "benchmarks/README.md", "docs/**"]
myst_heading_anchors = 4
smartquotes = False  # which would turn --option into a dash

default_role = "py:obj"
autodoc_default_options = {"members": True, "inherited-members": "tuple, Exception"}
autodoc_member_order = "bysource"
autodoc_typehints = "none"  # the docstrings give types and shapes in words
napoleon_google_docstring = False
napoleon_custom_sections = [("Attributes", "params_style")]
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"dasksim {release}"
html_show_copyright = html_copy_source = False


def add_navigation(app, name, source):
    if name != root_doc:
        return
    named = {page for pages in NAVIGATION.values() for page in pages}
    unnamed = sorted({page.stem for page in ROOT.glob("docs/*.md")} - named)
    for number, (caption, pages) in enumerate(NAVIGATION.items()):
        entries = "\n".join(f"docs/{page}" for page in pages + ([] if number else unnamed))
        source[0] += f"\n```{{toctree}}\n:caption: {caption}\n:hidden:\n:glob:\n\n{entries}\n```\n"


def skip_foreign(app, kind, name, member, skip, options):
    """Leave out what an estimator inherits from scikit-learn, whose links lead to its own site."""
    return True if (getattr(member, "__module__", None) or "").startswith("sklearn") else None


def hide_constructor(app, kind, name, member, options, signature, returns):
    """Users get a collection from a function, so its fields are not arguments of theirs."""
    return ("", None) if name == "dasksim.Collection" else None


def setup(app):
    app.connect("autodoc-process-signature", hide_constructor)
    app.connect("autodoc-skip-member", skip_foreign)
    app.connect("source-read", add_navigation)
    app.add_lexer("mermaid", TextLexer)  # drawing it would need a script from the network
