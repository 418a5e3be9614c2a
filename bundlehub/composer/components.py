"""Which `symfony/*` packages carry the framework's version number.

The components are listed, not the exceptions. Mistaking an independently versioned package for a component
would rule out every Symfony version, while missing a component seldom changes the answer.
"""

import re
from functools import lru_cache

from .constraints import NOTHING, parse_constraint

MONOLITH = "symfony"
MAJORS = 20  # Symfony's calendar stays below this major until 2049.

_CORE = "config dependency-injection event-dispatcher framework-bundle http-foundation http-kernel routing"
IN_EVERY_APPLICATION = frozenset(_CORE.split())

_OPTIONAL = """
    asset asset-mapper browser-kit cache class-loader clock console css-selector debug debug-bundle
    doctrine-bridge dom-crawler dotenv emoji error-handler expression-language filesystem finder form
    html-sanitizer http-client inflector intl json-path json-streamer ldap locale lock mailer messenger mime
    monolog-bridge notifier object-mapper options-resolver password-hasher process propel1-bridge
    property-access property-info proxy-manager-bridge rate-limiter remote-event runtime scheduler security
    security-bundle security-core security-csrf security-guard security-http semaphore serializer stopwatch
    string swiftmailer-bridge templating translation twig-bridge twig-bundle type-info uid validator
    var-dumper var-exporter web-link web-profiler-bundle web-server-bundle webhook workflow yaml
"""
_COMPONENTS = frozenset((MONOLITH, *IN_EVERY_APPLICATION, *_OPTIONAL.split()))

# These need little else of Symfony, so they also run beside a Symfony from before their first release.
STANDALONE_SINCE = {
    "string": "5.0",
    "uid": "5.1",
    "html-sanitizer": "6.1",
    "clock": "6.2",
    "type-info": "7.1",
}

# Flex does not pin a component to a Symfony version for which it has no release, so these stay installable.
# Each maps to its last minor, and to the highest Symfony that this last release allows, or None for any.
DISCONTINUED = {
    "swiftmailer-bridge": ("2.8", None),
    "locale": ("2.8", "2.8"),
    "class-loader": ("3.4", None),
    "debug": ("4.4", None),
    "security": ("4.4", "4.4"),
    "web-server-bundle": ("4.4", "5.4"),
    "inflector": ("5.4", "6.4"),
    "nexmo-notifier": ("5.4", "6.4"),
    "security-guard": ("5.4", "5.4"),
    "oh-my-smtp-mailer": ("6.4", "7.4"),
    "proxy-manager-bridge": ("6.4", "7.4"),
    "sendinblue-mailer": ("6.4", "7.4"),
    "sendinblue-notifier": ("6.4", "7.4"),
    "templating": ("6.4", None),
}

_PACKAGE = re.compile(r"symfony/([a-z0-9-]{1,60})")
_BRIDGE = re.compile(r"(?!ai-|ux-).+-(?:mailer|messenger|notifier|translation-provider)")


@lru_cache(maxsize=8192)
def component(package: str, constraint: str) -> str | None:
    """The package's name without `symfony/`, or None unless the constraint refers to Symfony's version."""
    match = _PACKAGE.fullmatch(package.lower())
    # phpunit-bridge has the framework's numbers, but any version of it is made to run beside any Symfony.
    if not match or match[1] == "phpunit-bridge":
        return None
    name = match[1]
    if name in _COMPONENTS or _BRIDGE.fullmatch(name):
        return name
    starts = [first for first, _ in (parse_constraint(constraint) or NOTHING).stable_ranges()]
    # No independently versioned package has reached 6.4, so such a constraint means a component.
    # psr-http-message-bridge, for one, adopted Symfony's numbers at 6.4.
    return name if starts and (6, 4) <= min(starts) < (MAJORS,) else None
