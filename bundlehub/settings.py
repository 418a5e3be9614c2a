"""One typed, validated object, from `bundlehub.yml`, `configure()` and the environment."""

import difflib
import importlib
import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, get_origin
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

import msgspec
import platformdirs
from msgspec import Meta, structs

from .errors import SettingsError
from .plainvalues import as_plain

PUBLIC_GITHUB = "https://github.com"
PUBLIC_HOSTS = ("github.com", "gitlab.com", "bitbucket.org", "codeberg.org")
MB = 1024 * 1024
CONFIGURE = "bundlehub.configure()"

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
    sends_per_minute: Count = 6000
    hosts: tuple[str, ...] = ()
    proxies: Annotated[int, Meta(ge=0)] = 0


class Settings(Section, frozen=True, kw_only=True, eq=False):
    """Every setting, as in docs/operations/reference/settings.md. It is hashed by identity, for caches."""

    # These two are not settings themselves. They let an error say where a wrong value was given.
    file: Path | None = None  # The settings file, whether or not it exists.
    origins: dict[str, str] = {}  # For each key that is given outside the file: its variable, or CONFIGURE.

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
    bundles: bool = True

    github_token: str | None = None
    github_url: str = PUBLIC_GITHUB
    github_api_url: str = ""
    git_hosts: dict[str, GitHost] = {}
    packagist_url: str = "https://packagist.org"
    composer_repositories: tuple[str, ...] = ()
    own_packages: tuple[str, ...] = ()
    contact: str | None = None
    allowed_hosts: tuple[str, ...] = PUBLIC_HOSTS
    weights: dict[str, Annotated[float, Meta(ge=0)]] = {}
    search_model: Annotated[str, Meta(min_length=1)] = "Xenova/all-MiniLM-L6-v2"

    limits: Limits = Limits()
    schedule: Schedule = Schedule()
    sources: Sources = Sources()
    web: Web = Web()

    # The layout of the location queues. stock/layout.py checks it, and says where each mistake is.
    exchange: str = "bundlehub"
    locations: Any = None
    location_aliases: Any = None
    channels: Any = None
    builders: Any = None
    senders: Any = None
    movement_days: Amount = 30

    @property
    def embedded_database(self) -> Path:
        """The file that is used without a `database_url`."""
        return self.home / "bundlehub.sqlite3"

    @property
    def has_database(self) -> bool:
        return bool(self.database_url) or self.embedded_database.exists()

    @property
    def halves(self) -> tuple[str, ...]:
        """The halves of the product that this installation runs."""
        return ("bundles", "stock") if self.bundles else ("stock",)

    def origin(self, key: str) -> str:
        """Where a top-level key is given, and so where a person has to change it."""
        return self.origins.get(key) or str(self.file)

    def sender_tokens(self) -> dict[str, str]:
        """The token of each sender whose `token_env` is set in the environment."""
        senders = self.senders if isinstance(self.senders, dict) else {}
        variables = {name: each.get("token_env") for name, each in senders.items() if isinstance(each, dict)}
        tokens = {name: os.environ.get(str(each), "").strip() for name, each in variables.items() if each}
        return {name: token for name, token in tokens.items() if token}

    def secrets(self) -> Iterator[str]:
        """Every token and password, so that they can be masked in logs and errors."""
        tokens = (self.github_token, self.sources.mastodon_token, self.sources.x_token, self.web.api_token)
        web = (self.web.operator_password, self.web.colleague_password, self.web.webhook_secret)
        urls = (self.database_url, *(self.broker_url or "").split(";"))
        passwords = (urlsplit(url).password for url in urls if url)
        yield from filter(None, (host.token for host in self.git_hosts.values()))
        yield from self.sender_tokens().values()
        yield from filter(None, (*tokens, *web, *passwords))


class _Layer(NamedTuple):
    """The values from one place: the file, a call of `configure`, or an environment variable."""

    origin: str
    values: Any


_configured: list[_Layer] = []  # The latest call comes first.
_overrides: list[Settings] = []


def configure(**settings: Any) -> None:
    """Give the keys of bundlehub.yml from code, before anything else of bundlehub is used.

    They stand above the file and below the environment, and a later call stands above an earlier one.
    Sections such as `limits` merge key by key, `modules` adds to the list, and None means "not given".
    Raises SettingsError for a wrong value, or if other settings are already in use in this process.
    """
    values = as_plain(settings, CONFIGURE)
    if isinstance(values.get("home"), str):
        values["home"] = str(Path(values["home"]).expanduser().absolute())
    layers = [_Layer(CONFIGURE, values), *_configured]
    _build(layers, {})  # So that the traceback of a wrong value shows the line that gave it.
    if _are_in_use():
        old, new = structs.asdict(get_settings()), structs.asdict(_load(_usual_path(), layers))
        if changed := [key for key in settings if old[key] != new[key]]:
            raise SettingsError(
                f"{CONFIGURE} comes too late to change {', '.join(changed)}: the settings are already in use."
                " Call it before you use bundlehub or import its actors, and name the module that calls it"
                " first in `modules`"
            )
    _configured[:] = layers


@cache
def get_settings() -> Settings:
    """This process's settings. The first call reads them, and `configure` cannot change them after that."""
    return _overrides[-1] if _overrides else load_settings()


def peek_settings() -> Settings:
    """The settings as they stand now. Unlike `get_settings`, this leaves `configure` free to change them."""
    return get_settings() if _are_in_use() else load_settings()


def _are_in_use() -> bool:
    return bool(_overrides or get_settings.cache_info().currsize)


@contextmanager
def using_settings(settings: Settings) -> Iterator[None]:
    """Make these the process's settings within the block."""
    _overrides.append(settings)
    get_settings.cache_clear()
    try:
        yield
    finally:
        _overrides.pop()
        get_settings.cache_clear()


def load_settings(path: Path | None = None) -> Settings:
    """Read the file and the environment afresh, and combine them with what `configure` was given."""
    return _load(path or _usual_path(), _configured)


def key_hint(unknown: str, known: Collection[str]) -> str:
    """What to tell a person who has written a key that does not exist."""
    close = difflib.get_close_matches(unknown.lower(), known, n=1)
    return f"did you mean {close[0]!r}?" if close else f"the keys here are {', '.join(known)}"


def _usual_path() -> Path:
    return Path(os.environ.get("BUNDLEHUB_CONFIG") or "bundlehub.yml").expanduser().absolute()


def _load(path: Path, from_code: Sequence[_Layer]) -> Settings:
    values: dict[str, Any] = {}
    if path.exists() or os.environ.get("BUNDLEHUB_CONFIG"):
        from .yamlfile import read_yaml  # Commands start faster without PyYAML.

        values = read_yaml(path)
    if isinstance(values.get("home"), str):
        values["home"] = str(path.parent / Path(values["home"]).expanduser())
    environment = {"BUNDLEHUB_GITHUB_TOKEN": os.environ.get("GITHUB_TOKEN", ""), **os.environ}
    file = _Layer(str(path), values)
    settings = _build([*from_code, file], environment)

    # The file or the environment names the module that calls configure(), so neither list may hide the other.
    lists = [_layers_of(("modules",), [file], environment)[:1]]
    lists += [_layers_of(("modules",), [layer], {}) for layer in reversed(from_code)]
    modules = [name for found in lists for layer in found for name in _convert(layer, tuple[str, ...])]
    origins = {key: CONFIGURE for layer in from_code for key in layer.values if layer.values[key] is not None}
    origins |= {key: _variable((key,)) for key in _keys(Settings) if _layers_of((key,), [], environment)}
    return structs.replace(settings, file=path, origins=origins, modules=tuple(dict.fromkeys(modules)))


def _build(layers: Sequence[_Layer], environment: Mapping[str, str]) -> Settings:
    defaults = _Layer("the default", {"home": platformdirs.user_data_dir("bundlehub")})
    return _completed(_section(Settings, (), [*layers, defaults], environment))


def _section(
    kind: type[Any], place: tuple[str, ...], layers: Sequence[_Layer], environment: Mapping[str, str]
) -> Any:
    """Build the settings, or one section of them. For each key, the first layer that has it wins."""
    keys = _keys(kind)
    for origin, values in layers:
        if not isinstance(values, dict):
            raise SettingsError(f"{origin}: {'.'.join(place)} must hold `key: value` lines")
        for key in values.keys() - keys.keys():
            raise SettingsError(f"{origin}: unknown key {'.'.join((*place, key))!r}; {key_hint(key, keys)}")

    found = {}
    for name, annotation in keys.items():
        here = (*place, name)
        is_section = isinstance(annotation, type) and issubclass(annotation, Section)
        is_nested = is_section or annotation is Any or get_origin(annotation) is dict
        given = _layers_of(here, layers, environment, as_yaml=is_nested)
        if is_section:
            found[name] = _section(annotation, here, [each for each in given if each.values], environment)
        elif given:
            origin, value = given[0]
            label = origin if origin == _variable(here) else f"{origin}: {'.'.join(here)}"
            found[name] = _convert(_Layer(label, value), annotation)
    return kind(**found)


def _keys(kind: type[Any]) -> dict[str, Any]:
    return {each.name: each.type for each in structs.fields(kind) if each.name not in ("file", "origins")}


def _variable(place: tuple[str, ...]) -> str:
    return "_".join(("bundlehub", *place)).upper()


def _layers_of(
    place: tuple[str, ...], layers: Sequence[_Layer], environment: Mapping[str, str], *, as_yaml: bool = False
) -> list[_Layer]:
    """Every value that is given for one key, with the one that wins first."""
    found = [_Layer(origin, values.get(place[-1])) for origin, values in layers]
    variable = _variable(place)
    if text := environment.get(variable, "").strip():
        from_variable: Any = text
        if as_yaml:
            from .yamlfile import parse_yaml

            from_variable = parse_yaml(text, variable)
        found.insert(0, _Layer(variable, from_variable))
    return [layer for layer in found if layer.values is not None]


def _convert(layer: _Layer, annotation: Any) -> Any:
    origin, value = layer
    if annotation == tuple[str, ...] and isinstance(value, str):
        value = [part.strip() for part in value.split(",")]
    try:
        return msgspec.convert(value, annotation, strict=False, dec_hook=lambda _, text: Path(text))
    except msgspec.ValidationError as error:
        raise SettingsError(f"{origin}: {error}") from None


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
    for repository in settings.composer_repositories:
        _check_url("composer_repositories", repository, web)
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
    # The hosts are built on the settings, so their list is imported only when there is a kind to check.
    importlib.import_module(".bundles.hosts.registry", __package__).check_kind(key, host.kind)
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
