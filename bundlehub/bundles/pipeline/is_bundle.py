"""Whether a repository is a bundle."""

from ...composer.manifest import Manifest, parse_manifest
from ...errors import BadInput
from ...models.bundles.applications import forget_lock_file
from ...models.bundles.bundle import LISTED
from ...models.bundles.fetched import Contents
from ...models.bundles.git_data import record_nothing
from ...models.bundles.monorepos import split_reason
from ...models.rows import assign
from ...redaction import explain
from ..git.verdict import rejection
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
    reason = None if broken and job.bundle.status in LISTED else rejection(manifest, contents)
    if job.bundle.folder:
        return manifest, broken, split_reason(job.bundle) or reason
    if bundle_folders(job, contents) and (reason or not (contents.bundle_class or contents.own_code)):
        reason = "a monorepo, whose bundles each have an entry of their own"
    return manifest, broken, reason


def bundle_folders(job: Job, contents: Contents) -> dict[str, str]:
    """The package in each folder that is a bundle. One bad commit to its composer.json does not end that."""
    known = {
        folder: package or job.bundle.folders.get(folder) for folder, package in contents.folders.items()
    }
    return {folder: package for folder, package in known.items() if package}


def record_empty(job: Job) -> None:
    with job.finishing() as run:
        record_nothing(run.bundle)
        forget_lock_file(run.bundle_id)
        run.record_folders({})
        run.bundle.judge("the repository is empty")
        assign(run, marks={})
        run.forget_refs()
        if job.run.urgent or run.given_name:
            run.complain("clone: the repository is empty")
        job.end_pipeline()
