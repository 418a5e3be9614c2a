"""Reads the latest commits, a year of activity and every tag."""

import heapq
import stat
from collections import Counter
from datetime import UTC, datetime, timedelta
from itertools import count

from ...composer.manifest import Manifest, parse_manifest
from ...errors import BadInput, LimitExceeded
from ...models.bundles.fetched import FetchedCommit, FetchedTag, History, Refs
from .folder_log import FolderLog
from .object_headers import ObjectHeaders, is_bot
from .readers import (
    COMMIT,
    TAG,
    Node,
    Objects,
    Reader,
    TagTarget,
    content,
    find,
    inside,
    need,
    root_of,
    together,
    unless_too_large,
)

LATEST = 30
MAX_WALK = 50_000
MAX_LINES = 200
MAX_NESTING = 20
# The walk stops after this many commits in a row that are over a year old. One is not enough, since its
# author's clock may have been wrong.
SKEW = 5
EPOCH = datetime.fromtimestamp(0, UTC)


def fetch_history(
    objects: Objects, refs: Refs, folder: str = ""
) -> Reader[tuple[History, list[TagTarget | None]]]:
    """Everything that `read_history` needs from the repository, with no manifest parsed."""
    tags = (unless_too_large(_release(objects, sha.encode(), folder)) for sha in refs.tags.values())
    log, *releases = yield from together(_log(objects, refs.head.encode(), folder), *tags)
    if folder:  # A tag without the folder's composer.json is no release of this package.
        return log, [release if release and release.composer_json else None for release in releases]
    objects.releases.clear()
    for sha, release in zip(refs.tags.values(), releases, strict=True):
        if release and release.composer_json:
            objects.releases[sha.encode()] = release
    return log, releases


def read_history(objects: Objects, refs: Refs, folder: str = "") -> Reader[History]:
    history, releases = yield from fetch_history(objects, refs, folder)
    manifests: dict[bytes, Manifest | None] = {}
    for name, release in zip(refs.tags, releases, strict=True):
        if release:
            file = release.composer_json
            if file and file.sha not in manifests:
                manifests[file.sha] = yield from _manifest(objects, file)
            manifest = manifests[file.sha] if file else None
            history.tags.append(FetchedTag(name, release.commit.decode(), release.date, manifest))
    return history


def _manifest(objects: Objects, file: Node) -> Reader[Manifest | None]:
    try:
        return parse_manifest((yield from content(objects, file)), objects.limits.json_depth)
    except (BadInput, LimitExceeded):
        return None


def _release(objects: Objects, sha: bytes, folder: str) -> Reader[TagTarget | None]:
    """Follow a tag to its commit. Thousands of these are suspended at once, so none keeps object data."""
    if not folder and (known := objects.releases.get(sha)) and known.composer_json:
        # Asking for them is also what keeps them in the cache.
        yield from need(objects, [sha, known.composer_json.sha], depth=1)
        return known
    date = None
    for _ in range(MAX_NESTING):
        yield from need(objects, [sha], depth=1)
        kind, target, date = _step(objects, sha, date)
        if kind == COMMIT:
            return TagTarget(
                sha, date or EPOCH, (yield from _composer_json(objects, target, folder)) if target else None
            )
        if kind != TAG:
            break
        sha = target
    return None


def _step(objects: Objects, sha: bytes, date: datetime | None) -> tuple[int, bytes, datetime | None]:
    """An object's type, what it points at, and its date unless an outer tag has given one."""
    kind, data = objects.read(sha)
    record, roles = ObjectHeaders.parse(data), ("tagger",) if kind == TAG else ("committer", "author")
    return kind, record.target, date or record.date(*roles)


def _composer_json(objects: Objects, tree: bytes, folder: str) -> Reader[Node | None]:
    try:
        file = yield from find(objects, Node("", stat.S_IFDIR, tree), inside(folder, "composer.json"))
    except (BadInput, LimitExceeded):
        return None
    if not file or file.is_folder:
        return None
    yield from need(objects, [file.sha])
    return file


def _log(objects: Objects, head: bytes, folder: str) -> Reader[History]:
    """Walk the history in the order of `git log`: the newest pending commit first, and ties as found."""
    now = datetime.now(UTC)
    since, until = now - timedelta(days=365), now + timedelta(days=1)
    commits: list[FetchedCommit] = []
    activity: Counter[str] = Counter()
    people = _People()
    last: datetime | None = None
    queue: list[tuple[int, int, bytes]] = []
    seen: set[bytes] = set()
    order, old, depth = count(), 0, LATEST
    folder_log = FolderLog(objects, folder) if folder else None

    def load(sha: bytes) -> ObjectHeaders:
        return ObjectHeaders.parse(objects.read(sha)[1])

    def see(sha: bytes) -> None:
        if sha not in seen:
            seen.add(sha)
            heapq.heappush(queue, (-load(sha).seconds("committer"), next(order), sha))

    def fetch_parents(sha: bytes, record: ObjectHeaders) -> Reader[list[bytes]]:
        nonlocal depth
        parents = [] if sha in objects.shallow else record.parents
        if any(parent not in objects for parent in parents):
            # Other branches of this year's history will soon lack parents too, so fetch them together.
            lines = {other for time, _, other in queue[:MAX_LINES] if -time >= since.timestamp()}
            soon = [parent for other in lines - set(objects.shallow) for parent in load(other).parents]
            yield from need(objects, parents + soon, depth)
            depth = min(depth * 4, MAX_WALK)
        return [parent for parent in parents if parent in objects]

    # A server omits a root tree from a reply that also holds its commit. So we wait for the request that
    # fetches root trees before we ask for more commits.
    yield from need(objects, [(yield from root_of(objects, head)).sha])
    see(head)
    while queue and len(seen) < MAX_WALK:
        _, _, sha = heapq.heappop(queue)
        record = load(sha)
        (name, address), date = record.author, record.date("committer", "author") or EPOCH
        changes, parents = True, None
        if folder_log:  # Only its parents can show whether a commit changed the folder.
            changes, parents = yield from folder_log.simplify(sha, (yield from fetch_parents(sha, record)))
        if changes and len(commits) < LATEST:
            commits.append(FetchedCommit(sha.decode(), name, date, record.message))
        if changes and EPOCH < date <= until and not is_bot(name, address):
            last = max(date, last or date)
            if date >= since:
                activity[date.date().isoformat()] += 1
                people.add(name, address)
        old = old + 1 if date < since else 0
        if len(commits) == LATEST and last and old >= SKEW:
            break
        for parent in (yield from fetch_parents(sha, record)) if parents is None else parents:
            see(parent)
    return History(commits, [], dict(sorted(activity.items())), people.count, last)


class _People:
    """Counts authors. Commits that share a name or an email address count as one person's."""

    def __init__(self) -> None:
        self.count = 0
        self._known: set[str] = set()

    def add(self, name: str, address: str) -> None:
        labels = {name.casefold(), address.casefold()} - {""}
        self.count += bool(labels) and self._known.isdisjoint(labels)
        self._known |= labels
