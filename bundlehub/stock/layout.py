"""The queues that the `locations`, `channels` and `builders` settings describe."""

import difflib
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, NoReturn, TypeVar

import msgspec
from msgspec import Meta

from ..brokers.topics import OWNERS, Route, unrouted_queue
from ..errors import BadInput, SettingsError
from ..settings import Settings, key_hint
from .messages.location_names import NOWHERE, Places
from .messages.mapping import Mapping, with_lists

BUILT_IN = {"inventory": "location", "pricing": "location", "catalog": "channel"}
TEMPLATES = {"location": "{type}.{city}.{location}", "channel": "{type}.{channel}", "once": "{type}"}
#: Our own queues in the namespace. The names below them, such as `pipeline.bulk`, are ours too.
OUR_QUEUES = ("requests", "pipeline", "backlog", "discovery", "events")

_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
_QUEUE = re.compile(r"(?!amq\.)[A-Za-z_][A-Za-z0-9_.-]{0,199}")
_WORD = r"(?:[A-Za-z0-9_-]+|\*|#)"
_BINDING = re.compile(rf"(?=.{{1,255}}$){_WORD}(?:\.{_WORD})*")
_HANDLER = re.compile(r"\w+(\.\w+)*:\w+(\.\w+)*")
_VARIABLE = re.compile(r"[A-Z_][A-Z0-9_]*")

M = TypeVar("M", bound=Mapping)


class Builder(Mapping, frozen=True, kw_only=True):
    """The keys that it inherits say how its messages are read, unless a sender has a mapping of its own."""

    per: str = ""
    queue: str = ""
    bindings: tuple[str, ...] | str = ()
    handler: str = ""
    max_retries: Annotated[int, Meta(ge=0)] = 5
    time_limit: Annotated[float, Meta(gt=0, le=900)] = 60
    expect_every: Annotated[float, Meta(gt=0)] | None = None
    exchange: Annotated[str, Meta(pattern=r"^[\w.:-]{0,255}$")] = ""


@dataclass(frozen=True, slots=True)
class Queue(Route):
    actor: str
    type: str
    builder: Builder = field(hash=False)
    city: str | None = None
    location: str | None = None
    channel: str | None = None
    #: The bindings that it shares with the other places of its builder, present or future.
    shared: tuple[str, ...] = ()
    aliases: tuple[tuple[str, str], ...] = ()
    #: The mapping that each named sender has for its type.
    senders: dict[str, Mapping] = field(default_factory=dict, hash=False)

    @property
    def has_adapter(self) -> bool:
        return any(mapping.adapter for mapping in (self.builder, *self.senders.values()))

    def mapping_of(self, sender: str | None) -> tuple[str, Mapping]:
        """Return the mapping for a sender's messages, after its place in the settings."""
        if sender is None:
            return f"builders.{self.type}", self.builder
        if sender not in self.senders:
            raise BadInput(
                f"it is from {sender[:64]!r}, but the settings have no senders.{sender[:64]}.{self.type}"
            )
        return f"senders.{sender}.{self.type}", self.senders[sender]

    @property
    def place(self) -> str:
        """The key under which its rows are stored. It stays the same when the queue's name changes."""
        return f"{self.city}.{self.location}" if self.city else self.channel or ""


def build_layout(settings: Settings) -> dict[str, Queue]:
    """Every queue by name. A mistake raises SettingsError with its place and its fix."""
    if not _QUEUE.fullmatch(settings.exchange):
        _refuse("exchange", f"{settings.exchange!r} cannot be a name; use letters, digits, _ - and dots")
    if f"{settings.exchange}.".startswith(f"{OWNERS}."):
        _refuse("exchange", f"the name {settings.exchange!r} is taken by bundlehub; choose another")
    places: dict[str, list[dict[str, str]]] = {
        "location": [
            {"city": _name(city, "locations"), "location": location}
            for city, locations in _mapping(settings.locations, "locations", "san_jose: [wh_1]").items()
            for location in _names(locations, f"locations.{city}")
        ],
        "channel": [{"channel": channel} for channel in _names(settings.channels, "channels")],
        "once": [{}],
    }
    aliases = _aliases(
        settings.location_aliases, [f"{each['city']}.{each['location']}" for each in places["location"]]
    )
    queues: dict[str, Queue] = {}
    actors: dict[str, Queue] = {}
    builders = dict(_builders(settings.builders))
    senders = _senders(settings.senders, builders)
    for kind, builder in builders.items():
        if builder.exchange == settings.exchange:
            _refuse(f"builders.{kind}.exchange", "every queue is bound to this one already; remove the line")
        for place in places[builder.per]:
            queue = _queue(
                kind, builder, place, aliases if builder.per == "location" and not builder.handler else ()
            )
            queue = replace(queue, senders=senders[kind]) if senders[kind] else queue
            _check_free(queue, settings, queues.get(queue.queue), actors.get(queue.actor))
            queues[queue.queue] = actors[queue.actor] = queue
    for name, queue in queues.items():  # An adopted queue is locked by a queue of this name.
        if name.endswith(".lock") and name.removesuffix(".lock") in queues:
            _refuse(f"builders.{queue.type}", f"the name {name!r} is taken by bundlehub; choose another")
    return queues


def _builders(given: Any) -> Iterator[tuple[str, Builder]]:
    builders = dict.fromkeys(BUILT_IN) if given is None else given
    for kind, options in _mapping(builders, "builders", "inventory: {per: location}").items():
        here = f"builders.{_name(kind, 'builders')}"
        builder = _convert(
            _mapping(options, here, "per: location"), Builder, here, per=BUILT_IN.get(kind, "")
        )
        if kind not in BUILT_IN and not builder.handler:
            close = difflib.get_close_matches(kind.lower(), BUILT_IN, n=1)
            other = f", or did you mean {close[0]!r}?" if close else ""
            _refuse(here, f'this type is not built in; add `handler: "module:function"`{other}')
        if builder.per not in TEMPLATES:
            _refuse(f"{here}.per", f"write location, channel or once, not {builder.per!r}")
        if kind == "inventory" and builder.per != "location" and not builder.handler:
            _refuse(f"{here}.per", "stock is kept per location; write `per: location`")
        _check_function(builder.handler, f"{here}.handler")
        _check_mapping(kind, builder, builder, here)
        yield kind, builder


def _senders(given: Any, builders: dict[str, Builder]) -> dict[str, dict[str, Mapping]]:
    """Return, for each type, the mappings by their senders' names."""
    found: dict[str, dict[str, Mapping]] = {kind: {} for kind in builders}
    for name, types in _mapping(given, "senders", "till: {inventory: {ignore: [merchant]}}").items():
        if not _NAME.fullmatch(str(name)):
            _refuse("senders", f"{name!r} cannot be a name; use up to 64 of a-z, A-Z, 0-9, _ and -")
        types = dict(_mapping(types, f"senders.{name}", "inventory: {ignore: [merchant]}"))
        if not _VARIABLE.fullmatch(str(types.pop("token_env", None) or "NONE")):
            _refuse(f"senders.{name}.token_env", "write a variable's name in capitals, and not a token")
        if not types:
            _refuse(f"senders.{name}", "name the types that it sends, such as `inventory:`")
        for kind, options in types.items():
            here = f"senders.{name}.{kind}"
            if kind not in builders:
                _refuse(
                    f"senders.{name}", f"unknown key {kind!r}; {key_hint(kind, [*builders, 'token_env'])}"
                )
            found[kind][name] = _convert(_mapping(options, here, "ignore: [merchant]"), Mapping, here)
            _check_mapping(kind, builders[kind], found[kind][name], here)
    return found


def _convert(options: dict[str, Any], kind: type[M], here: str, **defaults: Any) -> M:
    for key in options.keys() - kind.__struct_fields__:
        _refuse(here, f"unknown key {key!r}; {key_hint(key, kind.__struct_fields__)}")
    try:
        return msgspec.convert(defaults | with_lists(options), kind, strict=False)
    except msgspec.ValidationError as error:
        _refuse(here, str(error))


def _check_function(function: str, here: str) -> None:
    if function and not _HANDLER.fullmatch(function):
        _refuse(here, f'write "module:function", not {function!r}')


def _check_mapping(kind: str, builder: Builder, mapping: Mapping, here: str) -> None:
    _check_function(mapping.adapter, f"{here}.adapter")
    for key in mapping.keys_in_use() if builder.handler else ():
        _refuse(f"{here}.{key}", "a handler gets each body as it was sent; remove one of the two")
    for key, mistake in () if builder.handler else mapping.mistakes(kind):
        _refuse(f"{here}.{key}", mistake)


def _aliases(given: Any, locations: list[str]) -> tuple[tuple[str, str], ...]:
    """Return each alias with the `CITY.LOCATION` that it stands for."""
    places, aliases = Places(locations, {}), []
    for alias, name in _mapping(given, "location_aliases", "eu-1: san_jose.wh_1").items():
        meant = places.named(name) if name else {NOWHERE}
        if len(meant) != 1:
            _refuse(f"location_aliases.{alias}", f"{name!r} is not one of `locations`; write CITY.LOCATION")
        aliases.append((str(alias), min(meant)))
    return tuple(aliases)


def _queue(kind: str, builder: Builder, place: dict[str, Any], aliases: tuple[tuple[str, str], ...]) -> Queue:
    here, words = f"builders.{kind}", {"type": kind, **place}
    name = _fill(builder.queue or TEMPLATES[builder.per], words, f"{here}.queue")
    if not (_QUEUE.fullmatch(name) and _BINDING.fullmatch(name)):
        rule = (
            "start it with a letter, avoid `amq.`, and use at most 200 letters, digits, _ - and single dots"
        )
        _refuse(f"{here}.queue", f"{name!r} cannot be a queue; {rule}")
    templates = [builder.bindings] if isinstance(builder.bindings, str) else builder.bindings
    bindings = [_fill(template, words, f"{here}.bindings") for template in templates]
    for binding in bindings:
        if not _BINDING.fullmatch(binding):
            rule = "put dots between words; * and # each stand as a whole word"
            _refuse(f"{here}.bindings", f"{binding!r} cannot be a binding; {rule}")
    parts = re.split("[_-]", "_".join(words.values()))
    actor = "".join(part[:1].upper() + part[1:] for part in parts) + "Worker"
    own = f"{{{builder.per}}}"
    shared = tuple(
        each for each, template in zip(bindings, templates, strict=True) if place and own not in template
    )
    keys = tuple(dict.fromkeys([name, *bindings]))
    foreign = tuple((builder.exchange, key) for key in keys if builder.exchange)
    return Queue(name, keys, actor, kind, builder, **place, shared=shared, aliases=aliases, foreign=foreign)


def _check_free(queue: Queue, settings: Settings, same_name: Queue | None, same_actor: Queue | None) -> None:
    here = f"builders.{queue.type}"
    if same_name:
        fix = "put every part of the place in the `queue` template, or rename one"
        _refuse(here, f"{_title(same_name)} and {_title(queue)} both make the queue {queue.queue!r}; {fix}")
    if same_actor:
        _refuse(
            here, f"{_title(same_actor)} and {_title(queue)} both make the actor {queue.actor}; rename one"
        )
    ours = rf"({settings.namespace}\.({'|'.join(OUR_QUEUES)})|{re.escape(OWNERS)})(\..*)?|.*\.[DX]Q"
    if re.fullmatch(ours, queue.queue) or queue.queue == unrouted_queue(settings.exchange):
        _refuse(here, f"the queue name {queue.queue!r} is taken by bundlehub or Dramatiq; choose another")


def _fill(template: str, words: dict[str, str], here: str) -> str:
    def word(found: re.Match[str]) -> str:
        if found[1] not in words:
            _refuse(here, f"{found[0]} is unknown here; use {', '.join(f'{{{key}}}' for key in words)}")
        return words[found[1]]

    return re.sub(r"\{([^{}]*)\}", word, template)


def _mapping(value: Any, here: str, example: str) -> dict[str, Any]:
    if not isinstance(value, dict | None):
        _refuse(here, f"write `key: value` lines, such as `{example}`")
    return value or {}


def _names(value: Any, here: str) -> list[str]:
    if isinstance(value, str):
        value = [part.strip() for part in value.split(",")]
    if not isinstance(value, list | None):
        _refuse(here, "write a list of names, such as [one, two]")
    names: dict[str, None] = {}
    for each in value or ():
        if _name(each, here) in names:
            _refuse(here, f"{each!r} stands twice; remove one")
        names[each] = None
    return list(names)


def _name(value: Any, here: str) -> str:
    if not (isinstance(value, str) and _NAME.fullmatch(value)):
        _refuse(here, f"{value!r} cannot be part of a queue's name; use up to 64 of a-z, A-Z, 0-9, _ and -")
    return value


def _title(queue: Queue) -> str:
    return f"{queue.type} of {queue.place}" if queue.place else queue.type


def _refuse(here: str, problem: str) -> NoReturn:
    raise SettingsError(f"{here}: {problem}") from None
