"""Finds the entries of a monorepo: one row for each of its folders that is a bundle."""

from collections.abc import Collection

from ..rows import load_named, tuples
from .bundle import REMOVED, Alias, Bundle
from .packages import Package
from .references import Reference

_SPLIT = "Packagist has this package in the repository "


def entries_of(repository: Bundle) -> list[Bundle]:
    """The entries whose folders are there today, less those that were removed."""
    if not repository.folders:
        return []
    query = Bundle.select().where(Bundle.parent == repository.id, Bundle.status != REMOVED)
    return [entry for entry in query.order_by(Bundle.id) if entry.folder in repository.folders]


def entry_of_package(repository: Bundle, package: str) -> Bundle | None:
    """The entry that has this package, or else one that had it until it went away or was removed."""
    if package == repository.composer_name and not repository.rejection:
        return None
    folders, entries = repository.folders, Bundle.select().where(Bundle.parent == repository.id)
    found = [each for each in entries if folders.get(each.folder, each.composer_name) == package]
    return min(
        found, key=lambda each: (each.folder not in folders, each.status == REMOVED, each.id), default=None
    )


def meant_by_package(package: str, repository: Bundle) -> Bundle | None:
    """The name of an entry's package never stands for the whole repository, even once that is removed."""
    entry = entry_of_package(repository, package)
    return None if entry and entry.status == REMOVED else entry or repository


def meant_by(reference: Reference, repository: Bundle) -> Bundle | None:
    """The entry that a reference picks from its repository, or else the repository itself.

    None means that the repository is a monorepo with no bundle in that folder, or that the entry is removed.
    """
    if reference.folder:
        entries = list(Bundle.select().where(Bundle.parent == repository.id))
        if entry := holding(reference.folder, entries):
            return None if entry.status == REMOVED else entry
        return None if repository.folders else repository
    # Adding a package by its name makes that name an alias of the repository.
    is_alias = reference.name.lower() != repository.name.lower()
    return meant_by_package(reference.name.lower(), repository) if is_alias else repository


def holding(path: str, entries: list[Bundle]) -> Bundle | None:
    """The entry whose folder holds a path. From a page's address, that may start with the end of a branch."""
    found = [each for each in entries if f"/{each.folder}/" in f"/{path}/"]
    return min(
        found, key=lambda each: (f"/{path}/".index(f"/{each.folder}/"), -len(each.folder)), default=None
    )


def repositories_of(ids: Collection[int]) -> set[int]:
    query = Bundle.select(Bundle.id, Bundle.parent).where(Bundle.id.in_(list(ids)))
    return {parent or id for id, parent in tuples(query)}


def package_of(entry: Bundle) -> str:
    return str(Bundle.get_by_id(entry.parent_id).folders.get(entry.folder, ""))


def split_reason(entry: Bundle) -> str | None:
    """Why an entry is not listed, if Packagist gives its package to another repository.

    Anybody may register a name there, so that never counts against a private repository.
    """
    if not entry.public:
        return None
    package = load_named(Package, package_of(entry))
    if package is None or not package.repository:
        return None
    alias = load_named(Alias, package.repository)
    if alias and alias.bundle_id == entry.parent_id:
        return None
    return f"{_SPLIT}{package.repository.removeprefix('github:')}, which is listed instead"


def is_split(entry: Bundle) -> bool:
    return bool(entry.rejection and entry.rejection.startswith(_SPLIT))


def split_key(entry: Bundle) -> str | None:
    """The key of the repository that is listed in place of an entry, if there is one."""
    package = load_named(Package, package_of(entry)) if is_split(entry) else None
    return package.repository if package else None


def lacks_its_split(entry: Bundle) -> bool:
    """Whether Packagist gives an entry's package to a repository that the catalogue has never had."""
    package = load_named(Package, package_of(entry)) if split_reason(entry) else None
    return bool(package and not load_named(Alias, package.repository))


def has_outdated_verdict(entry: Bundle) -> bool:
    """Whether Packagist has changed its mind about the package since the folder was read."""
    return split_reason(entry) != (entry.rejection if is_split(entry) else None)
