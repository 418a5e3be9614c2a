"""reStructuredText, with what READMEs borrow from Sphinx. The HTML is not yet safe."""

import re
from typing import Any

from docutils import nodes
from docutils.core import publish_parts
from docutils.parsers.rst import Directive, directives, roles
from docutils.parsers.rst.directives import images
from docutils.parsers.rst.languages import en
from docutils.writers.html5_polyglot import HTMLTranslator, Writer

from .highlighting import highlighted

_SPHINX_ROLES = "class method namespace phpclass phpmethod phpfunction ref doc file"
_SPHINX_TITLES = {
    "versionadded": "New in version",
    "versionchanged": "Changed in version",
    "versionremoved": "Removed in version",
    "deprecated": "Deprecated since version",
}
_DOCUTILS = {
    "file_insertion_enabled": False,
    "raw_enabled": False,
    "_disable_config": True,
    "report_level": 5,
    "halt_level": 5,
    "traceback": True,
    "doctitle_xform": False,
    "docinfo_xform": False,
    "initial_header_level": 1,
    "syntax_highlight": "none",
    "embed_stylesheet": False,
    "image_loading": "link",
}


def from_rst(text: str) -> str:
    # Docutils drops a directive that it does not know, with its content, and Sphinx has many.
    for name in {name.lower() for name in re.findall(r"\.\. ([\w:-]+)::", text)}:
        if name in ("code", "code-block", "sourcecode"):
            directives.register_directive(name, _Code)
        elif name not in en.directives:
            directives.register_directive(name, _VersionNote if name in _SPHINX_TITLES else _Unknown)
    # This option embeds a file from our disk, and not every release asks file_insertion_enabled first.
    for directive in (images.Image, images.Figure):
        (directive.option_spec or {}).pop("loading", None)
    for name in _SPHINX_ROLES.split():
        roles.register_local_role(name, _sphinx_role)
    writer = Writer()
    writer.translator_class = _Translator
    return str(publish_parts(text, writer=writer, settings_overrides=_DOCUTILS)["body"])


class _Translator(HTMLTranslator):
    def visit_literal(self, node: nodes.literal) -> None:
        node["classes"].append("code")  # Or it is a <span>, which only a style sheet tells from prose.
        super().visit_literal(node)


class _Code(Directive):
    has_content = True

    def run(self) -> list[nodes.Node]:
        # With no argument declared, the language and the options arrive as content, up to the first gap.
        lines = list(self.content)
        language = self.block_text.partition("\n")[0].partition("::")[2].strip()
        if language or (lines and lines[0].startswith(":")):
            lines = lines[lines.index("") + 1 :] if "" in lines else lines[1:]
        code = highlighted("\n".join(lines), language)
        return [nodes.raw("", f"<pre>{code}</pre>", format="html")]


class _Unknown(Directive):
    has_content = True

    def run(self) -> list[nodes.Node]:
        box = nodes.container()
        self.state.nested_parse(self.content, self.content_offset, box)
        return [box]


class _VersionNote(Directive):
    has_content = True

    def run(self) -> list[nodes.Node]:
        self.assert_has_content()
        version, _, self.content[0] = self.content[0].partition(" ")
        note = nodes.admonition("", nodes.title("", f"{_SPHINX_TITLES[self.name.lower()]} {version}"))
        self.state.nested_parse(self.content, self.content_offset, note)
        return [note]


def _sphinx_role(name: str, rawtext: str, text: str, *_: Any, **__: Any) -> tuple[list[Any], list[Any]]:
    """Shows :ref:`a title <target>` as its title."""
    title = nodes.unescape(text).partition(" <")[0]
    return [nodes.inline("", title) if name in ("ref", "doc") else nodes.literal("", title)], []
