"""Runs a user's stage: gives it a view of the bundle, and keeps what it returns in `extras`."""

import json
from collections.abc import Callable
from typing import Any

import msgspec

from ...errors import BadInput, LimitExceeded
from ...models.bundles.bundle import LISTED, Bundle
from ...models.bundles.git_data import tag_commits
from ...models.bundles.scores import score_runs
from ...models.bundles.stage_results import StageProgress
from ...models.rows import assign
from ...settings import MB, Limits
from ..view import BundleView
from .job import Job
from .stages import position_of, stage_named


def run_user_stage(function: Callable[[BundleView], object], job: Job) -> None:
    stage, bundle = job.stage, job.bundle
    tags, done = tag_commits(bundle), StageProgress.tags_done(bundle.id, stage.name, stage.version)
    # Read after the progress, so that a race can only repeat a tag, and never hide an earlier result.
    bundle.extras = Bundle.select(Bundle.extras).where(Bundle.id == bundle.id).scalar() or {}
    knows_tags = position_of(stage) > position_of(stage_named("history"))
    view = BundleView(
        bundle,
        job.settings,
        work_id=f"{bundle.id}:{job.request_id}:{stage.name}:{stage.mark(job.run.fingerprint)}",
        new_tag_names={name for name, commit in tags.items() if done.get(name) != commit},
        knows_tags=knows_tags,
    )
    result = _storable(function(view), job.settings.limits)
    with job.finishing() as run:
        if not StageProgress.advance(bundle.id, stage.name, stage.version, tags, job.started_at):
            return  # Another pipeline began this stage later, and its result is stored already.
        before = run.bundle.extras
        assign(run.bundle, extras={**before, stage.name: result})
        # A rule may read the result, so the score must not be older than it.
        if run.bundle.extras != before and run.bundle.status in LISTED and not job.leads_to("score"):
            score_runs([run], job.settings.weights)


def _storable(result: object, limits: Limits) -> Any:
    try:
        text = json.dumps(msgspec.to_builtins(result), allow_nan=False)
    except (TypeError, ValueError, RecursionError) as error:
        raise BadInput(f"what it returned cannot be kept as JSON: {error}") from None
    if len(text) > limits.file_mb * MB:
        raise LimitExceeded("what it returned is larger than limits.file_mb")
    return json.loads(text)
