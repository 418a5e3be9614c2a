"""Finds the package's name in what people copy from a README, from Packagist or from composer.json."""

import re

_NAME = r"\w[\w.-]*/\w[\w.-]*"
# Where a comment or another command begins. The form's field turns a line break into a space.
_END = r"&&|;|\s\|+\s*[a-z]|\s>+\s|\s#|\s(?:php|symfony)\s|\s(?:\./)?(?:app/console|bin/|vendor/bin/)|$"
_COMMAND = re.compile(rf"\bcomposer(?:\.phar)?\s+(?:\S+\s+)*?(?:require|req|r)\s(.*?)(?:{_END})", re.I)
_FOLDER_OPTION = re.compile(r"(?<!\S)(?:-d|--working-dir)[\s=]\S+")
_ARGUMENT = re.compile(rf"""(?<![^\s'"])({_NAME})(?![^\s'":=@~^])""")
_PACKAGIST = re.compile(
    rf"(?:https?://)?(?:www\.)?packagist\.org/packages/({_NAME}?)(?:\.json)?(?:[/?#].*)?", re.I
)
_IN_JSON = re.compile(rf'"({_NAME})"\s*:\s*"[^"]*",?')
# A colon may also start a monorepo's folder, so what follows must look like a version.
_VERSION = r"[\^~<>*@]|v?\d+(?:\.[\dx*]|$)|dev-(?:main|master)\b|(?<=@)dev$"
_WITH_VERSION = re.compile(rf"""['"]?({_NAME})['"]?[\s:=#@]+['"]?(?:{_VERSION})[^/]*""")
# Blogs curl quotes, and chats add backticks.
_QUOTES = str.maketrans("\u201c\u201d\u2018\u2019", "\"\"''", "`")


def names_in(text: str) -> list[str]:
    """The packages that the text names. Any other text, such as a repository's address, is left as it is."""
    plain = text.translate(_QUOTES)
    if command := _COMMAND.search(plain):
        return _ARGUMENT.findall(_FOLDER_OPTION.sub("", command[1])) or [text]
    found = _PACKAGIST.fullmatch(plain) or _IN_JSON.fullmatch(plain) or _WITH_VERSION.fullmatch(plain)
    return [found[1] if found else plain.strip("\"'")]
