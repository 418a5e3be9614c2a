"""Which of a repository's tags Composer takes for releases."""

from collections.abc import Mapping

from .manifest import Manifest
from .versions import normalise, parse_version


def skipped_tags(tags: Mapping[str, Manifest | None], package: str | None) -> dict[str, str]:
    """Why Composer skips each tag that it skips. `package` is the name on the default branch."""
    skipped: dict[str, str] = {}
    taken: dict[str, str] = {}
    for name in sorted(tags):  # This is git's order, in which the first tag of a version wins.
        version, manifest = parse_version(name), tags[name]
        if version is None:
            skipped[name] = "its name is no version"
        elif manifest is None:
            skipped[name] = "it has no readable composer.json"
        elif manifest.flaw:
            skipped[name] = f"its composer.json {manifest.flaw}"
        elif manifest.version is not None and _released_as(manifest.version) != version.normalised:
            skipped[name] = f"its composer.json says that it is version {manifest.version!r}"
        elif not (package or manifest.name):
            skipped[name] = "its composer.json names no package, and nor does the default branch's"
        elif (first := taken.setdefault(version.normalised, name)) != name:
            skipped[name] = f"the tag {first} is the same version"
    return skipped


def _released_as(version: str) -> str:
    """The version in a tag's composer.json, without a leftover `dev`, which Composer ignores."""
    return (normalise(version) or "").removeprefix("dev-").removesuffix("-dev")
