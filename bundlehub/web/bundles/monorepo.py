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
from ..paging import page_of, read_symfony


def page(slug: str) -> str:
    repository = next(filter(None, map(_visible, site_queries.keys_of(slug))), None) or abort(404)
    ids = [(_visible(split_key(entry)) or entry).id for entry in entries_of(repository)]
    rows = Listing(public_only=not g.sees_private).summaries(ids) or abort(404)
    symfony = read_symfony()
    shown = page_of([each for each in starmap(BundleSummary, rows) if not symfony or symfony in each.symfony])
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
