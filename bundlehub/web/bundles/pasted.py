"""Finds the package's name in what people copy from a README, from Packagist or from composer.json."""

import re

_NAME = r"\w[\w.-]*/\w[\w.-]*"
_COMMAND = re.compile(r"\bcomposer(?:\.phar)?\s+(?:\S+\s+)*?(?:require|req|r)\s(.*)", re.I)
_ARGUMENT = re.compile(rf"""(?<![^\s'"])({_NAME})(?![^\s'":=])""")
_PACKAGIST = re.compile(
    rf"(?:https?://)?(?:www\.)?packagist\.org/packages/({_NAME}?)(?:\.json)?(?:[/?#].*)?", re.I
)
# A colon may also start a monorepo's folder, so what follows must look like a version.
_WITH_VERSION = re.compile(
    rf"""['"]?({_NAME})['"]?[\s:=]+['"]?(?:[\^~<>*@]|v?\d+\.[\dx*]|dev-(?:main|master)\b)[^/]*"""
)


def names_in(text: str) -> list[str]:
    """The packages that the text names. Any other text, such as a repository's address, is left as it is."""
    if command := _COMMAND.search(text):
        return _ARGUMENT.findall(command[1]) or [text]
    found = _PACKAGIST.fullmatch(text) or _WITH_VERSION.fullmatch(text)
    return [found[1] if found else text]
