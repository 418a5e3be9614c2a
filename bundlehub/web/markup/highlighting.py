"""Colours code, for both formats."""

import html

import pygments
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name
from pygments.util import ClassNotFound

CLASS_PREFIX = "hl-"

# What READMEs and Symfony's docs call a language, and Pygments' name for it.
_LANGUAGES = {"yml": "yaml", "twig": "html+twig", "terminal": "console", "env": "bash", "dotenv": "bash"}
_FORMATTER = HtmlFormatter(nowrap=True, classprefix=CLASS_PREFIX)


def highlighted(code: str, language: str) -> str:
    """The HTML for the inside of a <pre>."""
    name = "php" if language.lower().startswith("php") else language.lower()
    try:
        lexer = get_lexer_by_name(_LANGUAGES.get(name, name), startinline="<?php" not in code, stripnl=False)
    except ClassNotFound:
        return html.escape(code, quote=False)
    return pygments.highlight(code, lexer, _FORMATTER).removesuffix("\n")
