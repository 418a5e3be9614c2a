"""Lists of bundles: which ones, and in what order."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import peewee

from ...clock import now
from ..fetching import fetch
from .bundle import LISTED, Bundle, Owner
from .lookups import BEST_FIRST
from .search import search

SORTS = ("best", "trending", "newest", "updated")
_PLAIN = (Bundle.name, Bundle.package, Bundle.status, Bundle.stars, Bundle.score, Bundle.latest)
_CONVERTED = (Bundle.symfony, Bundle.trend, Bundle.public, Bundle.added_at, Bundle.last_commit_at)
_SUMMARY = (*_PLAIN, Bundle.description, *_CONVERTED)


@dataclass(frozen=True)
class Listing:
    """The arguments of `find_bundles`, checked."""

    words: str = ""
    symfony: str | None = None
    lacks_symfony: str | None = None
    statuses: tuple[str, ...] = LISTED
    owner: str | None = None
    sort: str = "best"
    public_only: bool = False

    def ids(self, offset: int = 0, limit: int | None = None) -> list[int]:
        """Sorting bare ids keeps a late page as quick as the first."""
        return [id for (id,) in fetch(self._query().select(Bundle.id).offset(offset or None).limit(limit))]

    def count(self) -> int:
        return int(fetch(self._query().select(peewee.fn.count(Bundle.id)).order_by())[0][0])

    def summaries(self, ids: Sequence[int]) -> list[Any]:
        """The columns of _SUMMARY for those that have not since been removed or hidden, in this order."""
        if not ids:
            return []
        found = {row[0]: row[1:] for row in fetch(self._shown(Bundle.select(Bundle.id, *_SUMMARY), ids))}
        moment = Bundle.added_at.python_value
        return [
            (*plain, tuple(symfony.split()), trend, bool(public), moment(added), moment(committed))
            for *plain, symfony, trend, public, added, committed in (found[id] for id in ids if id in found)
        ]

    def _shown(self, query: Any, ids: Sequence[int] | None = None) -> Any:
        query = query.where(Bundle.status.in_(self.statuses))
        if ids is not None:
            query = query.where(Bundle.id.in_(ids))
        return query.where(Bundle.public) if self.public_only else query

    def _query(self) -> Any:
        if self.words:
            query: Any = search(self.words, symfony=self.symfony)
        else:
            query = Bundle.select().order_by(*BEST_FIRST)
            if self.symfony:
                query = query.where(Bundle.declares(self.symfony))
        if self.lacks_symfony:
            query = query.where(~Bundle.declares(self.lacks_symfony))
        if self.owner:
            keys = [f"github/{self.owner.lower()}", self.owner.lower()]
            query = query.where(
                Bundle.id.in_(Bundle.select(Bundle.id).join(Owner).where(Owner.key.in_(keys)))
            )
        return self._sorted(self._shown(query))

    def _sorted(self, query: Any) -> Any:
        if self.sort == "trending":
            return query.where(Bundle.trend > 0).order_by(Bundle.trend.desc(), *BEST_FIRST)
        if self.sort == "newest":
            return query.order_by(Bundle.added_at.desc(), Bundle.id.desc())
        if self.sort == "updated":
            # A commit dated years ahead must not hold the first place until then.
            plausible = Bundle.last_commit_at < now() + timedelta(days=1)
            when = peewee.Case(None, [(plausible, Bundle.last_commit_at)])
            return query.order_by(when.desc(nulls="last"), Bundle.id)
        return query
