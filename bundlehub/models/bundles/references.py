"""Turns every spelling of a repository into one key and one URL to fetch from."""

import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import SplitResult, unquote, urlsplit

from ...errors import BadReference
from ...redaction import printable, redact
from ...settings import PUBLIC_HOSTS, Settings

MAX_LENGTH = 500

#: The folders that a reference can name. With an @ or a colon, one could not be told from a login.
FOLDER = re.compile(r"[^/:@\\\x00-\x1f][^:@\\\x00-\x1f]{0,199}")

_WITH_FOLDER = re.compile(rf"(.*[^:/]/[^:/]+):({FOLDER.pattern})")
# The page of a folder or a file, on GitHub and GitLab, Bitbucket, or Gitea. The branch is left out.
_FOLDER_PAGE = r"(?:/-)?/(?:tree|blob|src(?:/branch|/tag|/commit)?+)/[^/]+/([^?#]+)"
_SLUG = re.compile(r"([A-Za-z0-9][\w-]*)/([\w.-]+?)(?:\.git)?/?", re.ASCII | re.IGNORECASE)
_SCP = re.compile(r"([^@/\s]+@)?([\w.-]{2,}):(?!//)(.+)", re.ASCII)
_BARE_HOST = re.compile(r"[\w-]+(\.[\w-]+)+(:\d+)?/.+", re.ASCII)
_HOST = re.compile(r"[a-z0-9_][a-z0-9_.-]*|[0-9a-f:]+")
_SEGMENT = re.compile(r"[\w~+%.][\w~+%.=,-]*")  # No @, which would end a password with a slash in it.
_LOGIN = re.compile(r"^[^/@]*:[^/@]*@")
_DEFAULT_PORTS = {"https": 443, "http": 80, "ssh": 22, "git": 9418}
# Pages of a git host whose path looks like OWNER/NAME.
_NOT_OWNERS = {"about", "apps", "collections", "explore", "features", "marketplace", "orgs", "search"}
_NOT_OWNERS |= {"settings", "sponsors", "topics", "trending", "user-attachments", "users"}


@dataclass(frozen=True, slots=True)
class Reference:
    key: str  # The same for every spelling.
    name: str  # What people read: OWNER/NAME on GitHub, HOST/PATH elsewhere, or a path.
    url: str  # What git fetches. It never holds a password.
    host: str | None = None  # With its port, unless that is the usual one. None for a local path.
    owner: str | None = None
    on_github: bool = False
    folder: str = field(default="", compare=False)  # In a monorepo, it picks the bundle that holds this path.

    @property
    def as_text(self) -> str:
        """Text that parses back to this reference. HOST/PATH would not, since it omits the protocol."""
        return with_folder(self.name if self.on_github else self.url, self.folder)

    def served_from(self, folder: Path) -> "Reference":
        """The same name for a local repository, about which no host is asked. Demos and tests use this."""
        return replace(self, url=str(folder), on_github=False)


def parse_reference(text: str, settings: Settings) -> Reference:
    """Read a reference that the user gave: OWNER/NAME, any git or web URL, or a local path.

    Each may end in :FOLDER.
    """
    text = _checked(text)
    repository, folder = split_folder(text)
    if folder and not is_checkout(text):
        return replace(parse_reference(repository, settings), folder=folder)
    if text.lower().startswith("file://"):
        return _local(unquote(text[len("file://") :].removeprefix("localhost")))
    # A plain OWNER/NAME means GitHub wherever it is typed, even beside a clone of that name.
    plain = _SLUG.fullmatch(text) and not text.endswith(("/", ".git"))
    if re.match(r"[/~]|\.\.?([/\\]|$)|[A-Za-z]:[/\\]", text) or (not plain and is_checkout(text)):
        return _local(text)
    return parse_remote_reference(text, settings)


def parse_public_reference(text: str, settings: Settings) -> Reference:
    """Read a reference from an untrusted source. It must be on an allowed host, and not a local path."""
    reference = parse_remote_reference(text, settings)
    if reference.on_github:
        return reference
    if reference.host in PUBLIC_HOSTS:
        reference = replace(reference, url=f"https://{reference.name}.git")
    if reference.host not in settings.allowed_hosts or not reference.url.startswith("http"):
        raise _bad(text, "its host is not among the allowed_hosts")
    return reference


def source_of(url: str | None, settings: Settings) -> Reference | None:
    """The remote repository at a URL that one of Composer's files gives, if it is one."""
    # Without a colon it is a relative path, which would pass for OWNER/NAME.
    if url and ":" in url:
        with suppress(BadReference):
            return parse_remote_reference(without_credentials(url), settings)
    return None


def github_reference(name: str, settings: Settings) -> Reference:
    """The repository OWNER/NAME on the configured GitHub."""
    base = settings.github_url
    owner = name.partition("/")[0]
    return Reference(github_key(name), name, f"{base}/{name}.git", host_of(base), owner, True)


def with_folder(repository: str, folder: str) -> str:
    return f"{repository}:{folder}" if folder else repository


def split_folder(text: str) -> tuple[str, str]:
    """The two parts of REPOSITORY:FOLDER. The second is empty if the text names no folder."""
    found = None if re.search(r"[?#].*:", text) else _WITH_FOLDER.fullmatch(text)
    return (found[1], found[2].rstrip("/")) if found else (text, "")


def github_key(name: str) -> str:
    return f"github:{name.lower()}"


def host_of(url: str) -> str:
    """A URL's host as `allowed_hosts` spells it: lower case, with the port unless it is the usual one."""
    parts = urlsplit(url)
    host = (parts.hostname or "").rstrip(".")
    host = f"[{host}]" if ":" in host else host
    return host if parts.port in (None, _DEFAULT_PORTS.get(parts.scheme)) else f"{host}:{parts.port}"


def note_on_credentials(text: str) -> str | None:
    """What to tell somebody who has put a password or token in a URL, which is never kept."""
    if re.match(r"(?i)(git\+)?https?://[^/]*@|[^/@:]*:[^/@]*@", text.strip()):
        return "the login in the URL is not used; put a token in git_hosts, or in GITHUB_TOKEN for GitHub"
    return None


def without_credentials(text: str) -> str:
    """Text that was meant as a reference, less anything in it that could be a password."""
    return redact(re.sub(r"^(?![/.~])([a-z+]+://)?.*@", r"\1", text, flags=re.IGNORECASE | re.DOTALL))


def _checked(text: str) -> str:
    if not isinstance(text, str):
        raise BadReference(f"a repository is named by text, not by {type(text).__name__}")
    text = text.strip()
    if len(text) > MAX_LENGTH:
        raise BadReference(f"a reference may have at most {MAX_LENGTH} characters")
    if not text or not text.isprintable():
        raise _bad(text)
    return text


def is_checkout(text: str) -> bool:
    try:
        return Path(text, ".git").exists() or Path(text, "HEAD").is_file()
    except OSError:
        return False


def _local(text: str) -> Reference:
    try:
        path = Path(text).expanduser().resolve()
    except (OSError, RuntimeError, ValueError):
        raise _bad(text, "the path cannot be resolved") from None
    name = str(path.parent if path.name == ".git" else path)
    return Reference(f"file:{name}", name, name)


def parse_remote_reference(text: str, settings: Settings) -> Reference:
    """Read a reference to any host, but never a local path."""
    text, folder = split_folder(_LOGIN.sub("", _checked(text)))
    reference = _remote_repository(text, settings)
    return replace(reference, folder=folder or _folder_of_page(text, reference))


def _folder_of_page(text: str, reference: Reference) -> str:
    """The folder in the address of a page, which follows the repository's own path."""
    path = reference.name if reference.on_github else reference.name.partition("/")[2]
    _, _, rest = text.partition(f"/{path}/")
    found = re.match(_FOLDER_PAGE, f"/{rest}")
    folder = unquote(found[1]).strip("/") if found else ""
    return folder if FOLDER.fullmatch(folder) else ""


def _remote_repository(text: str, settings: Settings) -> Reference:
    if (slug := _SLUG.fullmatch(text)) and slug[2].strip("."):
        return github_reference(f"{slug[1]}/{slug[2]}", settings)
    scp = None if _BARE_HOST.fullmatch(text) else _SCP.fullmatch(text)
    if scp:
        url = f"ssh://{scp[1] or ''}{scp[2]}/{scp[3].lstrip('/')}"
    else:
        url = f"https://{text}" if _BARE_HOST.fullmatch(text) else re.sub(r"(?i)^git\+", "", text)
    try:
        parts, host = urlsplit(url), host_of(url)
    except ValueError:
        raise _bad(text) from None
    # GitLab puts "/-/" between a project and its pages; Gitea has "/src/branch/".
    segments = [
        each for each in re.split("/-/|/src/(?:branch|tag|commit)/", parts.path)[0].split("/") if each
    ]
    if parts.scheme not in _DEFAULT_PORTS or not _HOST.fullmatch(parts.hostname or "") or not segments:
        raise _bad(text)

    if (rest := _path_on_github(parts, host, segments, settings.github_url)) is not None:
        return github_reference(_owner_and_name(text, rest), settings)
    if (site := host.removeprefix("www.")) in PUBLIC_HOSTS:
        path = _path(text, segments) if site == "gitlab.com" else _owner_and_name(text, segments)
        if "/" not in path:
            raise _bad(text, "it names an owner but no repository")
        name = f"{site}/{path}"
        url = f"git@{site}:{path}.git" if parts.scheme == "ssh" else f"https://{name}.git"
        return Reference(name.lower(), name, url, site, path.partition("/")[0])

    path = _path(text, segments)
    user = parts.username if parts.scheme == "ssh" else None
    if (user and not _SEGMENT.fullmatch(user)) or (scp and "@" in scp[3]):
        raise _bad(text)
    login = f"{user}@" if user else ""
    # In the scp form the path starts at the home folder, which a URL cannot say.
    url = f"{login}{host}:{scp[3]}" if scp else f"{parts.scheme}://{login}{host}/{'/'.join(segments)}"
    return Reference(f"{host}/{path}", f"{host}/{path}", url, host, segments[0] if "/" in path else None)


def _path_on_github(parts: SplitResult, host: str, segments: list[str], base: str) -> list[str] | None:
    """What follows the configured GitHub's address, or None if the URL leads elsewhere."""
    if parts.scheme in ("ssh", "git"):
        return segments if host == urlsplit(base).hostname else None
    prefix = [segment for segment in urlsplit(base).path.split("/") if segment]
    if host.removeprefix("www.") == host_of(base).removeprefix("www.") and segments[: len(prefix)] == prefix:
        return segments[len(prefix) :]
    return None


def _owner_and_name(text: str, segments: list[str]) -> str:
    slug = _SLUG.fullmatch("/".join(segments[:2]))
    if not slug or not slug[2].strip(".") or slug[1].lower() in _NOT_OWNERS:
        raise _bad(text, "its path does not start with OWNER/NAME")
    return f"{slug[1]}/{slug[2]}"


def _path(text: str, segments: list[str]) -> str:
    path = re.sub(r"(/?\.git)+$", "", "/".join(segments))
    if not all(_SEGMENT.fullmatch(part) and unquote(part).strip(".") for part in path.split("/")):
        raise _bad(text)
    return path


def _bad(text: str, why: str = "give OWNER/NAME, a git URL or the path of a repository") -> BadReference:
    return BadReference(f"cannot use {printable(without_credentials(text))[:200]!r}: {why}")
