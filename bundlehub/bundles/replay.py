"""Makes events from the bundles and applications that exist, for a replay or a correction."""

from collections.abc import Iterable, Iterator

from ..models.bundles import lookups
from ..models.bundles.applications import Application
from ..models.bundles.bundle import REMOVED, Bundle
from ..models.bundles.change_events import as_if_new, summaries_after
from ..models.bundles.exposures import matches, once_each
from ..models.queues.events import Happening
from ..models.rows import tuples
from ..runtime.events.event import Event
from ..runtime.events.replay import Table
from ..settings import get_settings

ROWS_PER_PAGE = 200


def _page(cursor: str | None) -> tuple[Iterable[Happening], str | None]:
    bundles = summaries_after(Bundle, int(cursor or 0), ROWS_PER_PAGE)
    events = [event for bundle in bundles if bundle.status != REMOVED for event in as_if_new(bundle)]
    return events, str(bundles[-1].id) if len(bundles) == ROWS_PER_PAGE else None


def _correct(event: Event) -> Iterator[Happening]:
    if "after" not in event.data:  # A release or an advisory is news, and no later event outdates it.
        return
    bundle = lookups.find(event.data["name"], get_settings())
    gone = {"name": event.data["name"], "public": event.data["public"], "after": REMOVED}
    found = dict(as_if_new(bundle)) if bundle else {"bundle.status_changed": gone}
    present = {name.replace("added", "changed"): data for name, data in found.items()}
    if present.get(event.name.replace("added", "changed"), {}).get("after") != event.data["after"]:
        yield from ((name, {**data, "before": data["after"]}) for name, data in present.items())


def _exposures(cursor: str | None) -> tuple[Iterable[Happening], str | None]:
    query = Application.select(Application.bundle).where(Application.bundle > int(cursor or 0))
    ids = [id for (id,) in tuples(query.order_by(Application.bundle).limit(ROWS_PER_PAGE))]
    events = [match.as_event() for match in once_each(matches(ids)).values()]
    return events, str(ids[-1]) if len(ids) == ROWS_PER_PAGE else None


# An exposure is news, like a release, so it needs no correction.
TABLES = (Table("bundle", _page, _correct), Table("application", _exposures, lambda event: ()))
