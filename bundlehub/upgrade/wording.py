"""Pieces of text that the reports share."""

import re
from collections.abc import Iterable, Sequence

Cells = tuple[str | None, ...]

_MARKUP = re.compile(r"[\\`*_\[\]<>|~&#@$!]|(?<=\w):(?=//)|(?<=www)\.")


def counted(count: int, noun: str) -> str:
    return f"{count or 'no'} {noun}{'' if count == 1 else 's'}"


def escaped(text: str) -> str:
    """Escape Markdown, since names, versions and titles are untrusted."""
    return _MARKUP.sub(lambda match: f"\\{match[0]}", " ".join(text.split()))


def markdown_table(headers: Sequence[str], lines: Iterable[Cells]) -> str:
    table = [headers, ["---"] * len(headers), *([escaped(cell or "") for cell in line] for line in lines)]
    return "\n".join(f"| {' | '.join(line)} |" for line in table)
