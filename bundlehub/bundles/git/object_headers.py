"""Picks the few fields that we keep out of commits and tags.

dulwich's own classes refuse a whole object for one malformed date or zone, which git accepts.
"""

import re
from datetime import UTC, datetime
from typing import NamedTuple

MAX_AUTHOR = 200
MAX_MESSAGE = 2000

_LAST_SECOND = 253_370_764_800  # The start of the year 9999, which leaves room for any zone.
_PARENT = re.compile(rb"\nparent ([0-9a-f]{40,64})(?=\n)")
_AUTHOR = re.compile(rb"\nauthor ([^<\n]*)<?([^>\n]*)")
_ENCODING = re.compile(rb"\nencoding ([\w-]{1,30})")
_TIMES = {
    role: re.compile(rb"\n%b [^\n]*> *(\d{1,20})" % role.encode())
    for role in ("author", "committer", "tagger")
}
_BOT = re.compile(
    r"\[bot\]|(^|[\s._+-])(ro)?bot($|[@\s])|^(dependabot|renovate|greenkeeper|github[ -]actions?|weblate)\b"
    r"|^(style ?ci|sonata ?ci|travis[ -]ci|imgbot|scrutinizer auto-fixer|semantic-release)"
    r"|^actions?@github\.com"
)


class ObjectHeaders(NamedTuple):
    """A commit or an annotated tag."""

    header: bytes
    body: bytes

    @classmethod
    def parse(cls, data: bytes) -> "ObjectHeaders":
        header, _, body = data.partition(b"\n\n")
        return cls(header[:65536] + b"\n", body[: 4 * MAX_MESSAGE])

    @property
    def target(self) -> bytes:
        """A commit's tree, or what a tag points at. Empty if the object does not start with either."""
        field, _, value = self.header[:80].partition(b"\n")[0].partition(b" ")
        return value[:64] if field in (b"tree", b"object") else b""

    @property
    def parents(self) -> list[bytes]:
        return _PARENT.findall(self.header)

    @property
    def author(self) -> tuple[str, str]:
        """The name and the address."""
        found = _AUTHOR.search(self.header)
        return (self._text(found[1])[:MAX_AUTHOR], self._text(found[2])[:MAX_AUTHOR]) if found else ("", "")

    @property
    def message(self) -> str:
        return self._text(self.body)[:MAX_MESSAGE]

    def seconds(self, role: str) -> int:
        found = _TIMES[role].search(self.header)
        return int(found[1]) if found else 0

    def date(self, *roles: str) -> datetime | None:
        """The first valid date among these roles, such as "committer" and then "author"."""
        times = (self.seconds(role) for role in roles)
        return next((datetime.fromtimestamp(time, UTC) for time in times if 0 < time < _LAST_SECOND), None)

    def _text(self, data: bytes) -> str:
        declared = _ENCODING.search(self.header)
        data = data[: 4 * MAX_MESSAGE]
        try:
            text = data.decode(declared[1].decode() if declared else "utf-8", "replace")
            text = text.encode(errors="replace").decode()  # UTF-7 can spell a lone surrogate.
        except (LookupError, ValueError):
            text = data.decode(errors="replace")
        return text.replace("\0", "").strip()


def is_bot(name: str, address: str) -> bool:
    return bool(_BOT.search(name.lower()) or _BOT.search(address.lower()))
