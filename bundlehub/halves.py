"""The product has two halves, bundles and stock. `bundles: false` leaves the first one out.

A package that serves both has a module for each, called `bundles` and `stock`, and combines those that
`parts_of` gives it. So an installation never imports the code of a half that it does not run.
"""

import importlib
from types import ModuleType

from .errors import SettingsError
from .settings import Settings, peek_settings


def parts_of(package: str, settings: Settings) -> list[ModuleType]:
    """The package's module for each half that this installation runs."""
    return [importlib.import_module(f"{package}.{half}") for half in settings.halves]


def has_bundles() -> bool:
    """True too if the settings cannot be read. Whatever needs them next says what is wrong."""
    try:
        return peek_settings().bundles
    except SettingsError:
        return True


def require_bundles(what: str) -> None:
    if not has_bundles():
        origin = peek_settings().origin("bundles")
        raise SettingsError(f"{what} needs the bundle index, which `bundles: false` turns off ({origin})")
