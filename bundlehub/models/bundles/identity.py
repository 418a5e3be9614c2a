"""Keeps one row for each repository, across renames and concurrent processes.

Unique keys on aliases, GitHub ids and owners prevent duplicates. The lock only makes the loser of a race wait
for the winner's row instead of failing on it.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from ...clock import now
from ...settings import Settings
from ..database import engine, transaction
from ..rows import assign, defaults, insert_rows, load_named, load_rows, save_all, tuples, upsert_rows
from . import fulltext
from .applications import Exposure, forget_lock_file
from .bundle import GONE, PENDING, REMOVED, Alias, Bundle, Finding, Owner
from .change_events import announce_status
from .embeddings import Embedding
from .fetched import GitHubRepository
from .git_data import Commit, KnownRefs, Readme, StoredOutline, Tag
from .monorepos import entry_of_package, holding
from .references import Reference, github_key, github_reference
from .runs import Run
from .scores import ScorePoint
from .stage_results import StageProgress, StageResult

BY_HAND = "hand"
ORGANISATIONS = "organisations"  # The one source whose repositories are the user's own.


@dataclass
class Registered:
    ids: dict[str, int] = field(default_factory=dict)  # By the reference's key.
    new: list[int] = field(default_factory=list)
    # Bundles that were matched by an old name, or that are gone. Another repository may have that name now.
    # Also those that may be applications, now that they turn out to be in one of the user's organisations.
    doubtful: list[int] = field(default_factory=list)


@contextmanager
def exclusively() -> Iterator[None]:
    """A transaction in which names may move between bundles. Start it before locking any row."""
    with transaction():
        engine().lock("identity")
        yield


def register(references: Sequence[Reference], source: str) -> Registered:
    """Create the bundles that are new, and record who found them.

    Only a manual add restores a removed one.
    """
    by_key = {reference.key: reference for reference in reversed(references)}
    found = Registered()
    with exclusively():
        query = Alias.select(Alias.key, Bundle.id, Bundle.name, Bundle.status).join(Bundle)
        known = tuples(query.where(Alias.key.in_(list(by_key))).order_by(Bundle.id))
        for key, id, name, status in known:
            reference, old_name = by_key[key], name.lower() != by_key[key].name.lower()
            if old_name and not reference.on_github and status != REMOVED:
                # Another repository may have taken the old name, so treat it as new. If it still redirects to
                # this bundle, the two rows are merged later.
                Alias.delete().where(Alias.key == key).execute()
                continue
            found.ids[key], doubt = id, old_name or status == GONE
            if reference.on_github and (source == BY_HAND or (doubt and status != REMOVED)):
                found.doubtful.append(id)
                Run.update(given_name=reference.name).where(Run.bundle == id).execute()
            if source == BY_HAND:
                _trust(id, status, reference)
        new = [reference for key, reference in reversed(by_key.items()) if key not in found.ids]
        for reference, id in zip(new, _create(new, trusted=source == BY_HAND), strict=True):
            found.ids[reference.key] = id
            found.new.append(id)
        if source == ORGANISATIONS:
            found.doubtful += _newly_ours([id for id in found.ids.values() if id not in found.new])
        _record_findings(found.ids.values(), source)
        if source == BY_HAND:
            _restore_entries(references, found.ids)
    return found


def identify(run: Run, facts: GitHubRepository, asked: str | None, settings: Settings) -> Bundle | None:
    """Store GitHub's answer on the bundle that it describes. Call it inside `exclusively`.

    Return None if that is the run's bundle at its known address. Otherwise return the bundle that needs a new
    run: a renamed one, one that we know by another name, or a new repository that took an old name. The run's
    own bundle may have been merged into it.
    """
    bundle, reference = run.bundle, github_reference(facts.name, settings)
    if (
        (bundle.github_id, bundle.name) == (facts.id, facts.name)
        and asked in (None, facts.name)
        and owns_its_name(bundle)
    ):
        bundle.describe(facts)
        return None
    names = {each.key: each for each in (github_reference(asked or facts.name, settings), reference)}
    holders = {alias.bundle_id for key in names if (alias := load_named(Alias, key))}
    twins = {id for (id,) in tuples(Bundle.select(Bundle.id).where(Bundle.github_id == facts.id))}
    concerned = [bundle, *load_rows(Bundle, (holders | twins) - {bundle.id})]
    nameless = {each.id: each for each in concerned if each.github_id is None}
    target = next((each for each in concerned if each.github_id == facts.id), None)
    if target is None and nameless:
        target = nameless[min(nameless)]
    elif target is None:
        Alias.delete().where(Alias.key.in_(list(names))).execute()
        target = Bundle.get_by_id(_create([reference], trusted=bundle.trusted)[0])
        _record_findings([target.id], "an old name")

    doubles = [double for double in nameless.values() if double.id != target.id]
    for double in doubles:
        _absorb(target, double)
    moved = target.name.lower() != facts.name.lower()
    assign(target, github_id=facts.id, name=facts.name, url=reference.url if moved else target.url)
    if target.status != REMOVED:
        target.describe(facts)
    _settle(target, list(names.values()), reference, left=doubles)
    about = Owner.update(login=reference.owner, kind=facts.owner_kind, github_id=facts.owner_id)
    about.where(Owner.id == target.owner_id).execute()
    return target if moved or doubles or target is not bundle else None


def relocate(run: Run, reference: Reference) -> Bundle:
    """Give the run's bundle this address, and keep the old one as an alias. Call it `exclusively`.

    If another bundle is there already, the two become one, which is returned. The longer history stays.
    """
    bundle = run.bundle
    holders = Bundle.select().join(Alias).where(Alias.key == reference.key, Bundle.id != bundle.id)
    other: Bundle | None = holders.first()
    if other and (bundle.score is None or other.status == REMOVED or other.added_at < bundle.added_at):
        _absorb(other, bundle)
        save_all([other])
        Owner.drop_unused({bundle.owner_id})
        return other
    if other:
        _absorb(bundle, other)
    assign(bundle, name=reference.name, url=reference.url, on_github=reference.on_github)
    # The new name may be private. The next run tells.
    assign(bundle, public=False, status=PENDING if bundle.status == GONE else bundle.status)
    _settle(bundle, [reference], reference)
    return bundle


def owns_its_name(bundle: Bundle) -> bool:
    """False once another repository has taken its name, until we learn its new one."""
    if bundle.github_id is None:
        return True
    alias = load_named(Alias, github_key(bundle.name))
    return alias is not None and alias.bundle_id == bundle.id


def has_one_name(bundle: Bundle) -> bool:
    return bool(Alias.select().where(Alias.bundle == bundle.id).count() == 1)


def remove(bundle: Bundle) -> None:
    """Delete a bundle's data but keep its identity, so that discovery does not add it again.

    `added_at` becomes the time of removal.
    """
    identity = ("id", "name", "url", "owner", "on_github", "trusted", "github_id", "node_id")
    with transaction():
        run = Run.with_bundles(Run.bundle == bundle.id, lock=True)[0]
        run.forget_failures()
        announce_status(run.bundle, REMOVED)
        blank_run = defaults(Run, but=("bundle",)) | {"number": run.number + 1}
        Run.update(blank_run).where(Run.bundle == bundle.id).execute()
        of_an_entry = ("parent", "folder", "composer_name") if bundle.folder else ()
        blank_bundle = defaults(Bundle, but=(*identity, *of_an_entry)) | {"status": REMOVED}
        Bundle.update(blank_bundle).where(Bundle.id == bundle.id).execute()
        from_git = (KnownRefs, Readme, StoredOutline, Commit, Tag)
        for model in (*from_git, ScorePoint, Finding, StageResult, StageProgress, Embedding):
            model.delete().where(model.bundle == bundle.id).execute()
        forget_lock_file(bundle.id)
        Exposure.delete().where(Exposure.bundle == bundle.id).execute()
        fulltext.drop(bundle.id)
        _remove_entries(bundle)


def _newly_ours(ids: list[int]) -> list[int]:
    """Have those read again that were rejected before an organisation listed them, and return their ids."""
    ours = Finding.select(Finding.bundle).where(Finding.source == ORGANISATIONS, Finding.bundle.in_(ids))
    runs = Run.with_bundles(Run.among(ids) & Run.bundle.not_in(ours), lock=True)
    return _read_again([run for run in runs if run.bundle.rejection])


def _read_again(runs: list[Run]) -> list[int]:
    for run in runs:
        run.invalidate("contents")
    save_all(runs)
    return [run.bundle_id for run in runs]


def _remove_entries(repository: Bundle) -> None:
    for entry in list(Bundle.select().where(Bundle.parent == repository.id, Bundle.status != REMOVED)):
        remove(entry)


def _restore_entries(references: Sequence[Reference], ids: dict[str, int]) -> None:
    """Forget that the entries which these references name were removed. Their repository makes them anew."""
    removed = Bundle.select().where(Bundle.parent.in_(list(ids.values())), Bundle.status == REMOVED)
    for entry in list(removed):
        if any(_names(each, entry) for each in references if ids[each.key] == entry.parent_id):
            Bundle.delete_by_id(entry.id)
    _update_entries(set(ids.values()))


def _names(reference: Reference, entry: Bundle) -> bool:
    """Whether a reference to an entry's repository means the entry's folder, its package, or all entries."""
    if reference.folder:
        return bool(holding(reference.folder, [entry]))
    name, repository = reference.name.lower(), entry.parent
    named = None if name == repository.name.lower() else entry_of_package(repository, name)
    return named is None or bool(named.id == entry.id)


def _update_entries(ids: set[int]) -> None:
    """Pass on to their entries what was written to these repositories without `Run.store`."""
    has_folders = Bundle.id.in_(list(ids)) & (Bundle.folders != {})
    for run in Run.with_bundles(has_folders, lock=True):
        run.update_entries()


def _trust(id: int, status: str, reference: Reference) -> None:
    # The URL that the user gave last wins, so that a repository can be switched from HTTP to SSH.
    changes: dict[str, object] = {"trusted": True}
    if not reference.on_github:
        changes |= {"url": reference.url, "public": Bundle.public & (Bundle.url == reference.url)}
    if status == REMOVED:
        changes |= {"status": PENDING, "added_at": now()}
    Run.in_locking_order(Run.bundle == id).execute()
    if status == REMOVED:
        announce_status(Bundle.get_by_id(id), PENDING)
    Bundle.update(changes).where(Bundle.id == id).execute()


def _create(references: Sequence[Reference], *, trusted: bool) -> list[int]:
    if not references:
        return []
    rows = [
        {"name": each.name, "url": each.url, "owner": owner, "on_github": each.on_github, "trusted": trusted}
        for each, owner in zip(references, Owner.ids_for(references), strict=True)
    ]
    by_url = dict(Bundle.insert_many(rows).returning(Bundle.url, Bundle.id).tuples().execute())
    ids = [by_url[each.url] for each in references]
    pairs = zip(references, ids, strict=True)
    insert_rows(Alias, [{"key": each.key, "name": each.name, "bundle": id} for each, id in pairs])
    blank = defaults(Run, but=("bundle",))
    insert_rows(Run, [{"bundle": id, **blank} for id in ids])
    return ids


def _settle(bundle: Bundle, names: list[Reference], address: Reference, left: Sequence[Bundle] = ()) -> None:
    """Save a bundle under these names, with its address's owner. `left` are the rows merged into it."""
    aliases = [{"key": each.key, "name": each.name, "bundle": bundle.id} for each in names]
    upsert_rows(Alias, aliases)
    old_owners = {each.owner_id for each in (bundle, *left)}
    assign(bundle, owner=Owner.ids_for([address])[0])
    save_all([bundle])
    if bundle.folders:
        _update_entries({bundle.id})
    Owner.drop_unused(old_owners - {bundle.owner_id})


def _absorb(target: Bundle, double: Bundle) -> None:
    """Merge `double` into `target`, now that both have turned out to be the same repository."""
    later = max(target, double, key=lambda each: each.added_at)
    by_hand = later.trusted and later.status != REMOVED
    Alias.update(bundle=target.id).where(Alias.bundle == double.id).execute()
    for finding in list(Finding.select().where(Finding.bundle == double.id)):
        if finding.source == ORGANISATIONS:
            _newly_ours([target.id])
        _record_findings([target.id], finding.source)
    if double.is_application:
        assign(target, is_application=True)
        _read_again(Run.with_bundles(Run.among([target.id]), lock=True))
        told = tuples(Exposure.select(Exposure.advisory).where(Exposure.bundle == double.id))
        insert_rows(Exposure, [{"bundle": target.id, "advisory": id} for (id,) in told], "DO NOTHING")
    Run(bundle=double.id).forget_failures()
    if double.score is not None and double.name != target.name:
        announce_status(double, REMOVED)
    _remove_entries(double)
    Bundle.delete().where(Bundle.id == double.id).execute()
    double.folders = {}  # Its run may still be stored, which must not make its entries again.
    fulltext.drop(double.id)
    assign(target, trusted=target.trusted or double.trusted)
    if target.status == REMOVED and by_hand:
        assign(target, status=PENDING)
        Bundle.delete().where(Bundle.parent == target.id).execute()
    elif double.status == REMOVED and not by_hand:
        remove(target)
        assign(target, status=REMOVED)
    elif by_hand and (entry := entry_of_package(target, double.name.lower())) and entry.status == REMOVED:
        Bundle.delete_by_id(entry.id)  # It was added by its package's name, so its repository makes it anew.


def _record_findings(ids: Iterable[int], source: str) -> None:
    insert_rows(Finding, [{"bundle": id, "source": source, "found_at": now()} for id in ids], "DO NOTHING")
