"""Which release of a bundle to take for a version of Symfony."""

from collections.abc import Sequence
from typing import Any

from ...composer.symfony import Requirements
from ...composer.versions import parse_version
from ..fetching import fetch
from ..rows import tuples
from .bundle import Bundle
from .git_data import Tag, written


def newest_releases(summaries: Sequence[Any], symfony: str) -> dict[str, str]:
    """By bundle name, the highest stable release that declares this version, where there is one."""
    # Filtering by package lets the query use an index. `added_at` is compared too, because a name may have
    # passed to another repository.
    packages = Bundle.package.in_([each.package for each in summaries]) | Bundle.package.is_null()
    wanted = {(each.name, each.added_at) for each in summaries}
    rows = Bundle.select(Bundle.id, Bundle.name, Bundle.added_at)
    rows = rows.where(packages, Bundle.name.in_([name for name, _ in wanted]))
    names = {id: name for id, name, added_at in tuples(rows) if (name, added_at) in wanted}
    tags = Tag.select(Tag.bundle, Tag.name, Tag.date, Tag.constraints).order_by(Tag.bundle, Tag.position)
    found: dict[str, str] = {}
    moment: Any = Tag.date.python_value
    # For most bundles the first tag fits, so the others are never parsed.
    for id, tag, date, constraints in fetch(tags.where(Tag.bundle.in_(list(names)), Tag.skipped.is_null())):
        if names[id] not in found and constraints and (version := parse_version(tag)) and version.stable:
            requirements = Requirements.from_json(Tag.constraints.python_value(constraints))
            if requirements.declares(symfony, written(moment(date))):
                found[names[id]] = tag
    return found
