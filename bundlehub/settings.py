"""One typed, validated object, from `bundlehub.yml` and the environment."""

import difflib
import os
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

import msgspec
import platformdirs
from msgspec import Meta, structs

from .errors import SettingsError

PUBLIC_GITHUB = "https://github.com"
PUBLIC_HOSTS = ("github.com", "gitlab.com", "bitbucket.org", "codeberg.org")
MB = 1024 * 1024

Count = Annotated[int, Meta(gt=0)]
Amount = Annotated[float, Meta(gt=0)]


class Section(msgspec.Struct, frozen=True, kw_only=True):
    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"  # The fields hold secrets.


class Limits(Section, frozen=True):
    pack_mb: Amount = 256
    file_mb: Amount = 2
    checkout_mb: Amount = 256
    tags: Count = 10_000
    json_depth: Count = 64
    message_kb: Amount = 256
    stage_seconds: Amount = 600
    network_seconds: Amount = 20
    plan_seconds: Amount = 120
    cache_mb: Amount = 10_240


class Schedule(Section, frozen=True):
    at: str = "03:17"
    timezone: str | None = None


class Sources(Section, frozen=True):
    disabled: tuple[str, ...] = ()
    github_queries: tuple[str, ...] = ("topic:symfony-bundle", "Bundle in:name language:PHP")
    mastodon_url: str | None = None
    mastodon_tag: str = "symfony"
    mastodon_token: str | None = None
    x_url: str = "https://api.x.com"
    x_query: str = "symfony bundle has:links -is:retweet"
    x_token: str | None = None
    searxng_url: str | None = None
    searxng_queries: tuple[str, ...] = ("symfony bundle github",)
    feeds: tuple[str, ...] = ()
    organisations: tuple[str, ...] = ()


class GitHost(Section, frozen=True, forbid_unknown_fields=True):
    kind: str = "git"
    token_env: str | None = None
    token: str | None = None
    user: str = "x-access-token"  # GitLab, Gitea and GitHub take any name with a token.


class Web(Section, frozen=True):
    operator_password: str | None = None
    colleague_password: str | None = None
    webhook_secret: str | None = None
    api_token: str | None = None
    adds_per_hour: Count = 10
    plans_per_hour: Count = 20
    hosts: tuple[str, ...] = ()
    proxies: Annotated[int, Meta(ge=0)] = 0


class Settings(Section, frozen=True, kw_only=True, eq=False):
    """Every setting; docs/settings.md says what each one does. It is hashed by identity, for caches."""

    file: Path | None = None  # Where they were read, or would be. It is no key of the file.
    home: Path
    database_url: str | None = None
    broker_url: str | None = None
    queue_type: Literal["classic", "quorum"] | None = None
    namespace: Annotated[str, Meta(pattern=r"^[A-Za-z_][A-Za-z0-9_-]{0,63}$")] = "bundlehub"
    modules: tuple[str, ...] = ()
    timezone: str | None = None
    sweep_seconds: Amount = 20
    prometheus: bool = False
    events: bool = False

    github_token: str | None = None
    github_url: str = PUBLIC_GITHUB
    github_api_url: str = ""
    git_hosts: dict[str, GitHost] = {}
    packagist_url: str = "https://packagist.org"
    contact: str | None = None
    allowed_hosts: tuple[str, ...] = PUBLIC_HOSTS
    weights: dict[str, Annotated[float, Meta(ge=0)]] = {}

    limits: Limits = Limits()
    schedule: Schedule = Schedule()
    sources: Sources = Sources()
    web: Web = Web()

    # The layout of the location queues. The stock half checks it, since it can name each mistake's place.
    exchange: str = "bundlehub"
    locations: Any = None
    location_aliases: Any = None
    channels: Any = None
    builders: Any = None
    movement_days: Amount = 30

    @property
    def embedded_database(self) -> Path:
        """The file that is used without a `database_url`."""
        return self.home / "bundlehub.sqlite3"

    @property
    def has_database(self) -> bool:
        return bool(self.database_url) or self.embedded_database.exists()

    def secrets(self) -> Iterator[str]:
        """Every token and password, so that text can be cleared of them."""
        tokens = (self.github_token, self.sources.mastodon_token, self.sources.x_token, self.web.api_token)
        web = (self.web.operator_password, self.web.colleague_password, self.web.webhook_secret)
        urls = (self.database_url, *(self.broker_url or "").split(";"))
        passwords = (urlsplit(url).password for url in urls if url)
        yield from filter(None, (host.token for host in self.git_hosts.values()))
        yield from filter(None, (*tokens, *web, *passwords))


_given: list[Settings] = []


@cache
def get_settings() -> Settings:
    """This process's settings, read on first use. Commands, views and the app hand them down."""
    return _given[-1] if _given else load_settings()


@contextmanager
def using_settings(settings: Settings) -> Iterator[None]:
    """Make these the process's settings within the block."""
    _given.append(settings)
    get_settings.cache_clear()
    try:
        yield
    finally:
        _given.pop()
        get_settings.cache_clear()


def _usual_path() -> Path:
    """Where the settings file is, or would be."""
    return Path(os.environ.get("BUNDLEHUB_CONFIG") or "bundlehub.yml").expanduser().absolute()


def load_settings(path: Path | None = None) -> Settings:
    """Read the file and the environment afresh."""
    path = path or _usual_path()
    values: dict[str, Any] = {}
    if path.exists() or os.environ.get("BUNDLEHUB_CONFIG"):
        from .yamlfile import read_yaml  # Commands start faster without PyYAML.

        values = read_yaml(path)
    if isinstance(values.get("home"), str):
        values["home"] = str(path.parent / Path(values["home"]).expanduser())
    values.setdefault("home", platformdirs.user_data_dir("bundlehub"))
    environment = {"BUNDLEHUB_GITHUB_TOKEN": os.environ.get("GITHUB_TOKEN", ""), **os.environ}
    return structs.replace(_completed(_section(Settings, values, (), path, environment)), file=path)


def key_hint(unknown: str, known: Collection[str]) -> str:
    close = difflib.get_close_matches(unknown.lower(), known, n=1)
    return f"did you mean {close[0]!r}?" if close else f"the keys here are {', '.join(known)}"


def _section(
    kind: type[Any], values: Any, place: tuple[str, ...], path: Path, environment: Mapping[str, str]
) -> Any:
    if not isinstance(values, dict):
        raise SettingsError(f"{path}: {'.'.join(place)} must hold `key: value` lines")
    fields = {field.name: field.type for field in structs.fields(kind) if field.name != "file"}
    for key in values.keys() - fields.keys():
        raise SettingsError(f"{path}: unknown key {'.'.join((*place, key))!r}; {key_hint(key, fields)}")

    found = {}
    for name, annotation in fields.items():
        here = (*place, name)
        if isinstance(annotation, type) and issubclass(annotation, Section):
            found[name] = _section(annotation, values.get(name) or {}, here, path, environment)
            continue
        variable = "_".join(("bundlehub", *here)).upper()
        value: Any = environment.get(variable, "").strip()
        origin = variable if value else f"{path}: {'.'.join(here)}"
        if (value := value or values.get(name)) is None:
            continue
        if annotation == tuple[str, ...] and isinstance(value, str):
            value = [part.strip() for part in value.split(",")]
        try:
            found[name] = msgspec.convert(
                value, annotation, strict=False, dec_hook=lambda _, text: Path(text)
            )
        except msgspec.ValidationError as error:
            raise SettingsError(f"{origin}: {error}") from None
    return kind(**found)


def _completed(settings: Settings) -> Settings:
    """Check what types cannot, and fill in the defaults that follow other settings."""
    web, sources = ("https", "http"), settings.sources
    _check_url("database_url", settings.database_url, ("postgresql", "postgres", "sqlite"))
    for node in (settings.broker_url or "").split(";"):
        _check_url("broker_url", node, ("amqp", "amqps"))
    for name in ("github_url", "github_api_url", "packagist_url"):
        _check_url(name, getattr(settings, name), web)
    for name in ("mastodon_url", "x_url", "searxng_url"):
        _check_url(f"sources.{name}", getattr(sources, name), web)
    for feed in sources.feeds:
        _check_url("sources.feeds", feed, web)
    for organisation in sources.organisations:
        _check_url("sources.organisations", organisation, web)
    _check_zone("timezone", settings.timezone)
    _check_zone("schedule.timezone", settings.schedule.timezone)
    if not re.fullmatch(r"([01]?\d|2[0-3]):[0-5]\d", settings.schedule.at):
        raise SettingsError(f"schedule.at: write the time as HH:MM, not {settings.schedule.at!r}")
    if settings.github_token and not re.fullmatch(r"[!-~]+", settings.github_token):
        raise SettingsError("GITHUB_TOKEN holds a space or another character that no token has")

    github = settings.github_url.rstrip("/")
    public = github == PUBLIC_GITHUB
    api = settings.github_api_url or ("https://api.github.com" if public else f"{github}/api/v3")
    # Public posts link to the public GitHub, so an index of another one has no use for them.
    mastodon = sources.mastodon_url or ("https://mastodon.social" if public else None)
    return structs.replace(
        settings,
        home=settings.home.expanduser().absolute(),
        github_url=github,
        github_api_url=api.rstrip("/"),
        git_hosts={key: _completed_host(key, host) for key, host in settings.git_hosts.items()},
        packagist_url=settings.packagist_url.rstrip("/"),
        allowed_hosts=tuple(host.lower() for host in settings.allowed_hosts),
        sources=structs.replace(sources, mastodon_url=mastodon),
    )


def _completed_host(key: str, host: GitHost) -> GitHost:
    _check_url("a key of git_hosts", key if "://" in key else f"https://{key}", ("https", "http"))
    if "@" in key:
        raise SettingsError("a key of git_hosts must hold no credentials; use token_env")
    if host.kind.lower() not in ("gitlab", "gitea", "forgejo", "git"):
        raise SettingsError(f"git_hosts.{key}.kind is {host.kind!r}; write gitlab, gitea, forgejo or git")
    if host.token_env and not re.fullmatch(r"[A-Z_][A-Z0-9_]*", host.token_env):
        raise SettingsError(f"git_hosts.{key}.token_env must be a variable's name in capitals, not a token")
    token = os.environ.get(host.token_env or "", "").strip() or host.token
    if token and not re.fullmatch(r"[!-~]+", token):
        raise SettingsError(
            f"git_hosts.{key}: the token holds a space or another character that no token has"
        )
    return structs.replace(host, kind=host.kind.lower(), token=token)


def _check_url(name: str, url: str | None, schemes: tuple[str, ...]) -> None:
    """The messages never quote the URL, which may hold a password."""
    if not url:
        return
    try:
        parts = urlsplit(url)
        if parts.port == 0 or parts.netloc.count("@") > 1:
            raise ValueError
    except ValueError:
        raise SettingsError(f"{name} is no URL; percent-encode any / ? # or @ in its password") from None
    if parts.scheme not in schemes:
        raise SettingsError(f"{name} must start with {' or '.join(f'{s}://' for s in schemes)}")
    if name.startswith(("github", "sources.organisations")) and parts.username:
        raise SettingsError(f"{name} must hold no credentials; set GITHUB_TOKEN, or use git_hosts")


def _check_zone(name: str, zone: str | None) -> None:
    try:
        if zone:
            ZoneInfo(zone)
    except (KeyError, ValueError, OSError):
        raise SettingsError(f"{name}: {zone!r} is no time zone; use a name such as Europe/Paris") from None
