"""Sphinx's settings. It reads the repository's root, so that the links of README.md are checked too."""

import inspect

import dramatiq

project = "bundlehub"
extensions = ["myst_parser", "sphinx.ext.autodoc"]
root_doc = "docs/index"
include_patterns = ["*.md", "docs/**", "examples/*/README.md"]
exclude_patterns = [".*", "build"]
html_theme = "furo"

# Headings get the anchors that a git host gives them.
myst_heading_anchors = 3
# Examples hold "…", which a strict lexer rejects.
suppress_warnings = ["misc.highlighting_failure"]

# Docstrings put code between single backticks, as Markdown does.
default_role = "code"
autodoc_default_options = {"members": True, "undoc-members": True}
autodoc_member_order = "bysource"
python_maximum_signature_line_length = 90


def describe_actor(app, what, name, described, options, lines):
    """An actor is described by its function's docstring, and not by that of its class."""
    if isinstance(described, dramatiq.Actor):
        lines[:] = inspect.getdoc(described.fn).splitlines()


def setup(app):
    app.connect("autodoc-process-docstring", describe_actor)
