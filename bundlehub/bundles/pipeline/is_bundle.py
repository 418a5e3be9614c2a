"""Whether a repository is a bundle."""

from ...composer.bundles import BUNDLE_TYPES
from ...composer.manifest import Manifest, parse_manifest
from ...errors import BadInput
from ...models.bundles.bundle import LISTED
from ...models.bundles.fetched import Contents
from ...models.bundles.git_data import record_nothing
from ...models.rows import assign
from ...redaction import explain
from .job import Job


def judge(job: Job, contents: Contents) -> tuple[Manifest | None, str | None, str | None]:
    """Return the parsed composer.json, its error if it is broken, and the reason if this is not a bundle."""
    manifest, broken = None, None
    if contents.composer_json is not None:
        try:
            manifest = parse_manifest(contents.composer_json, job.settings.limits.json_depth)
        except BadInput as error:
            broken = explain(error)
    # One bad commit to composer.json does not stop a bundle from being one.
    return manifest, broken, None if broken and job.bundle.status in LISTED else rejection(manifest, contents)


def rejection(manifest: Manifest | None, contents: Contents) -> str | None:
    """The reason why the repository is not a bundle, or None if it is one."""
    name = (manifest and manifest.name) or ""
    kind = ((manifest and manifest.type) or "library").lower()
    if name == "symfony/symfony":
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


def record_empty(job: Job) -> None:
    with job.finishing() as run:
        record_nothing(run.bundle)
        run.bundle.judge("the repository is empty")
        assign(run, marks={})
        run.forget_refs()
        if job.run.urgent or run.given_name:
            run.complain("clone: the repository is empty")
        job.end_pipeline()
