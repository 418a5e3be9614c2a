"""Whether a repository's root, or one of its folders, is a bundle."""

from ...composer.bundles import BUNDLE_TYPES
from ...composer.manifest import Manifest
from ...models.bundles.fetched import Contents

FRAMEWORK = "symfony/symfony"


def rejection(manifest: Manifest | None, contents: Contents) -> str | None:
    """The reason why this is not a bundle, or None if it is one."""
    name = (manifest and manifest.name) or ""
    kind = ((manifest and manifest.type) or "library").lower()
    if name == FRAMEWORK:
        return "the Symfony framework itself, which holds bundles but is not one"
    # A bundle may ship a small application to try it in.
    if contents.application and not (kind in BUNDLE_TYPES and contents.bundle_class):
        return "an application: it has a kernel and a front controller or console of its own"
    # `composer init` suggests the type project, so some bundles have it by mistake.
    if kind == "project" and not (contents.bundle_class and name.endswith("bundle")):
        return "an application: its composer.json has the type project"
    if kind in BUNDLE_TYPES or contents.bundle_class:
        return None
    if manifest is None:
        return f"it has no {'readable ' if contents.composer_json else ''}composer.json and no bundle class"
    return f"its composer.json has the type {kind}, not symfony-bundle, and it has no bundle class"
