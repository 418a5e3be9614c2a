"""Lists of bundles: which ones, and in what order."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import reduce
from operator import or_
from typing import Any

import peewee
from msgspec.json import decode

from ...clock import now
from ...scoring.standing import is_dormant
from ..database import engine
from ..engines import Sqlite
from ..fetching import fetch
from .bundle import ABANDONED, LISTED, Bundle, Owner
from .lookups import BEST_FIRST

SORTS = ("best", "trending", "newest", "updated")
STARS_PER_POINT = 1_000_000  # So stars decide only between equal scores.
TOP_STANDING = 100 * STARS_PER_POINT
_PLAIN = (Bundle.name, Bundle.package, Bundle.status, Bundle.stars, Bundle.score, Bundle.latest)
_CONVERTED = (Bundle.symfony, Bundle.trend, Bundle.public, Bundle.added_at, Bundle.last_commit_at)
_SUMMARY = (*_PLAIN, Bundle.description, *_CONVERTED)


@dataclass(frozen=True)
class Listing:
    """The arguments of `find_bundles` other than the words, checked."""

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

    def id_set(self) -> set[int]:
        return set(*_columns(self._query().order_by(), Bundle.id))

    def maintained_ids(self, minors: Sequence[str]) -> set[int]:
        """Those that declare any of these Symfony versions and are not dormant."""
        rows = self._query().where(reduce(or_, map(Bundle.declares, minors))).order_by()
        today, moment = now().date(), Bundle.last_commit_at.python_value
        return {
            id
            for id, committed, symfony in fetch(rows.select(Bundle.id, Bundle.last_commit_at, Bundle.symfony))
            if not is_dormant(moment(committed), symfony.split(), today)
        }

    def standings(self) -> list[list[int]]:
        """The bundles' ids, and for each its score and stars as one number from 0 to about TOP_STANDING."""
        score, stars = (peewee.fn.coalesce(each, 0) for each in (Bundle.score, Bundle.stars))
        return _columns(self._query().order_by(), Bundle.id, score * STARS_PER_POINT + stars)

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
        if not set(self.statuses) <= set(LISTED):
            query = query.where(Bundle.is_no_mere_application())
        if ids is not None:
            query = query.where(Bundle.id.in_(ids))
        return query.where(Bundle.public) if self.public_only else query

    def _query(self) -> Any:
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


def dead_among(ids: Sequence[int]) -> set[int]:
    """Those that are abandoned or dormant."""
    rows = Bundle.select(Bundle.id, Bundle.status, Bundle.last_commit_at, Bundle.symfony)
    today, moment = now().date(), Bundle.last_commit_at.python_value
    return {
        id
        for id, status, committed, symfony in fetch(rows.where(Bundle.id.in_(ids)))
        if status == ABANDONED or is_dormant(moment(committed), symfony.split(), today)
    }


def _columns(query: Any, *columns: Any) -> list[list[Any]]:
    """Each column of numbers as one list. JSON arrays are read several times as fast as thousands of rows."""
    array = peewee.fn.json_group_array if isinstance(engine(), Sqlite) else peewee.fn.json_agg
    (row,) = fetch(query.select(*(array(each).cast("text") for each in columns)))
    return [decode(text or "[]") for text in row]
