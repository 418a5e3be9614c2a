"""A monorepo's page, which lists its bundles."""

from itertools import starmap

from flask import abort, g, render_template

from ...bundles.records import BundleSummary
from ...clock import now
from ...composer.symfony import maintained
from ...models.bundles import site_queries
from ...models.bundles.bundle import Bundle
from ...models.bundles.compatible_releases import newest_releases
from ...models.bundles.listing import Listing
from ...models.bundles.monorepos import entries_of, split_key
from ...models.bundles.references import github_key
from ..paging import page_of, read_symfony


def page(slug: str) -> str:
    keys = [f"file:{slug[1:]}"] if slug.startswith("-") else [github_key(slug), slug.lower(), slug]
    repository = next(filter(None, map(_visible, keys)), None) or abort(404)
    ids = [(_visible(split_key(entry)) or entry).id for entry in entries_of(repository)]
    rows = Listing(public_only=not g.sees_private).summaries(ids) or abort(404)
    shown, symfony = page_of(list(starmap(BundleSummary, rows))), read_symfony()
    return render_template(
        "monorepo.html",
        name=repository.name,
        page=shown,
        symfony=symfony,
        releases=newest_releases(shown.items, symfony) if symfony else {},
        maintained=maintained(now().date()),
    )


def _visible(key: str | None) -> Bundle | None:
    """The repository with this alias, whether or not it is a bundle itself."""
    run = site_queries.run_of(key, public_only=not g.sees_private) if key else None
    return run.bundle if run else None
