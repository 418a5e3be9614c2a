"""Takes a job on each line, as JSON, and answers each with a line: the HTML, or null."""

import json
import sys
from contextlib import suppress

from .markdown import from_markdown
from .rst import from_rst
from .sanitising import sanitised

LONGEST_HTML = 2_000_000
MEMORY = 1024**3


def render(text: str, kind: str, path: str, files: str | None, raw: str | None) -> str:
    return sanitised(from_markdown(text) if kind == "markdown" else from_rst(text), path, files, raw)


def main() -> None:
    with suppress(ImportError, ValueError, OSError):  # Not every system has this limit.
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    for line in sys.stdin.buffer:
        html = None
        with suppress(Exception):  # Whatever a parser makes of a stranger's text, the page shows that text.
            html = render(**json.loads(line))
        print(json.dumps(html if html is not None and len(html) <= LONGEST_HTML else None), flush=True)


if __name__ == "__main__":
    main()
