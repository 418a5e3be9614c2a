"""A bundle, its owner, the names that lead to it, and who found it."""

from collections.abc import Sequence
from typing import Any

import peewee

from ...clock import now
from ..database import Model
from ..fields import Json, Moment, Serial, Text
from ..rows import assign, insert_rows, tuples
from . import fulltext
from .change_events import announce_changes
from .fetched import GitHubRepository, HostedRepository
from .references import Reference, host_of, with_folder

PENDING, ACTIVE, ABANDONED, GONE, REJECTED = "pending", "active", "abandoned", "gone", "rejected"
REMOVED = "removed"  # Only its identity is left, so that discovery keeps it out.
MONOREPO = "monorepo"  # It is no bundle itself, but some of its folders are.
LISTED = (ACTIVE, ABANDONED)
NO_BUNDLE = (REJECTED, MONOREPO)

_FROM_THE_HOST = (
    "stars",
    "forks",
    "watchers",
    "open_issues",
    "archived",
    "fork",
    "pushed_at",
    "described_at",
)


class Owner(Model):
    id = peewee.AutoField()
    key = Text(unique=True)  # HOST/LOGIN in lower case.
    host = Text()
    login = Text()
    kind = Text(null=True)
    github_id = peewee.BigIntegerField(null=True)

    @classmethod
    def ids_for(cls, references: Sequence[Reference]) -> list[int | None]:
        """The id of each reference's owner, which is created if need be. A local path has no owner."""
        keys = [f"{'github' if each.on_github else each.host}/{each.owner}".lower() for each in references]
        owned = {key: each for key, each in zip(keys, references, strict=True) if each.owner}
        rows = [{"key": key, "host": each.host, "login": each.owner} for key, each in owned.items()]
        insert_rows(cls, rows, "DO NOTHING")
        ids = dict(tuples(cls.select(cls.key, cls.id).where(cls.key.in_(list(owned)))))
        return [ids.get(key) for key in keys]

    @classmethod
    def drop_unused(cls, ids: set[int | None]) -> None:
        if ids:
            used = peewee.fn.EXISTS(Bundle.select(Bundle.id).where(Bundle.owner == cls.id))
            cls.delete().where(cls.id.in_(list(ids)), ~used).execute()


class Bundle(Model):
    id = Serial()
    name = Text()
    url = Text()
    owner = peewee.ForeignKeyField(Owner, null=True, backref="bundles")
    owner_id: int | None
    on_github = peewee.BooleanField()
    trusted = peewee.BooleanField()  # The user added it by hand, so it may be on any host.
    public = peewee.BooleanField(default=False)
    status = Text(default=PENDING)
    added_at = Moment(default=now)
    # True if we follow its composer.lock, and False if the user has told us not to.
    is_application = peewee.BooleanField(null=True)

    # A bundle in a monorepo is an entry of its own, whose parent is the row of the repository.
    parent = peewee.ForeignKeyField("self", null=True, on_delete="CASCADE")
    parent_id: int | None
    folder = Text(default="")

    # These come from the host's API. None means unknown, not zero.
    github_id = peewee.BigIntegerField(null=True, unique=True)
    node_id = Text(null=True)
    stars = peewee.IntegerField(null=True)
    forks = peewee.IntegerField(null=True)
    watchers = peewee.IntegerField(null=True)
    open_issues = peewee.IntegerField(null=True)
    archived = peewee.BooleanField(default=False)
    fork = peewee.BooleanField(default=False)
    pushed_at = Moment(null=True)
    described_at = Moment(null=True)

    # The score stage derives these from the host's facts, composer.json and Packagist.
    package = Text(null=True, index=True)
    description = Text(null=True)
    homepage = Text(null=True)
    license = Text(null=True)
    replacement = Text(null=True)
    downloads = peewee.BigIntegerField(null=True)
    dependents = peewee.IntegerField(null=True)
    score = peewee.IntegerField(null=True)
    trend = peewee.IntegerField(default=0)  # Stars gained in the last 30 days.
    indexed = Text(null=True)  # A digest of the texts that the search index holds.

    # From the default branch.
    rejection = Text(null=True)
    composer_name = Text(null=True, index=True)

    # From commits and tags.
    latest = Text(null=True)
    last_commit_at = Moment(null=True)
    symfony = Text(default=" ")  # The minors that stable releases declare, each between spaces.

    # The long values come last, so that SQLite can read the other columns without skipping them.
    folders = Json(default=dict)  # The package in each of the repository's folders that is a bundle.
    github = Json(default=dict)  # description, homepage, license, topics
    manifest = Json(default=dict)  # The default branch's composer.json, as far as we read it.
    traits = Json(default=dict)  # readme_bytes, docs, tests, ci, license_file
    releases = Json(default=dict)  # stable, latest_stable, last, last_at
    activity = Json(default=dict)  # days, authors
    score_details = Json(default=list)
    extras = Json(default=dict)

    class Meta:
        # Lists and searches filter and sort by this alone, without reading the wide rows.
        indexes = ((("status", "score", "stars", "public", "symfony", "id"), False),)

    @classmethod
    def before_saving(cls, rows: Sequence[Any]) -> None:
        announce_changes(rows)

    @classmethod
    def declares(cls, minor: str) -> Any:
        """The condition that a stable release declares this Symfony minor.

        It uses `replace` as a substring test, because both databases have it and PostgreSQL's ILIKE is slow.
        """
        return cls.symfony != peewee.fn.replace(cls.symfony, f" {minor} ", "")

    @classmethod
    def is_no_mere_application(cls) -> Any:
        """The condition that leaves out the applications which are not also listed as bundles."""
        return cls.is_application.is_null() | ~cls.is_application | cls.status.in_(LISTED)

    @property
    def is_open_to_visitors(self) -> bool:
        """An application is private even if its repository is public, unless it is a bundle too."""
        return bool(self.public and (not self.is_application or self.status in LISTED))

    def __str__(self) -> str:
        return str(self.name)

    @property
    def repository_id(self) -> int:
        return int(self.parent_id or self.id)

    @property
    def repository_name(self) -> str:
        return str(self.name).removesuffix(with_folder("", self.folder))

    @property
    def host_name(self) -> str:
        """The name of its git host, under which that host's rate limits and outages are recorded."""
        return host_of(self.url) if self.on_github else str(self.name).partition("/")[0]

    @property
    def owner_name(self) -> str | None:
        """Its owner as `find_bundles` takes it: LOGIN on GitHub, HOST/LOGIN elsewhere."""
        if (owner := self.owner) is None:
            return None
        return str(owner.login) if self.on_github else f"{owner.host}/{owner.login}"

    @property
    def topics(self) -> list[str]:
        return list(self.github.get("topics", ()))

    @property
    def keywords(self) -> list[str]:
        return list(self.manifest.get("keywords", ()))

    def describe(self, facts: HostedRepository) -> None:
        """Copy the facts from the host's API. The caller saves the bundle."""
        homepage = (facts.homepage or "").strip()
        texts: dict[str, Any] = {
            "description": facts.description,
            "homepage": homepage or None,
            "license": facts.license,
            "topics": list(facts.topics),
        }
        assign(
            self,
            node_id=facts.node_id if isinstance(facts, GitHubRepository) else None,
            stars=facts.stars,
            forks=facts.forks,
            watchers=self.watchers if facts.watchers is None else facts.watchers,
            open_issues=facts.open_issues,
            archived=facts.archived,
            fork=facts.fork,
            public=not facts.private,
            pushed_at=facts.pushed_at,
            github=texts,
            described_at=now(),
        )

    def follow(self, repository: "Bundle") -> None:
        """Give an entry its repository's address and what the host says of that. The caller saves it."""
        assign(self, name=with_folder(repository.name, self.folder), owner=repository.owner_id)
        assign(self, url=repository.url, on_github=repository.on_github, trusted=repository.trusted)
        if self.status != REMOVED:
            assign(self, **{name: getattr(repository, name) for name in _FROM_THE_HOST})
            # Its description, homepage and licence are those in its own composer.json.
            assign(self, github={"topics": repository.topics})
            assign(self, public=repository.public and self.folder in repository.folders)

    def judge(self, rejection: str | None) -> None:
        """Record why this is not a bundle, or with None that it is one. The score stage then lists it."""
        assign(self, rejection=rejection, indexed=None)  # Its README was read again, so it needs reindexing.
        if rejection:
            fulltext.drop(self.id)
            assign(self, status=self.status_if_no_bundle, package=None, score=None, score_details=[])

    @property
    def status_if_no_bundle(self) -> str:
        return MONOREPO if self.folders else REJECTED

    @property
    def may_be_hidden(self) -> bool:
        """Whether it is private, so that "not found" may only mean that we have lost access."""
        is_followed = self.is_application and self.status == REJECTED
        return bool(self.status in (*LISTED, MONOREPO) or is_followed) and not self.public


class Alias(Model):
    """Every name that has led to a bundle. Its primary key keeps a repository from being made twice."""

    key = Text(primary_key=True)
    name = Text()
    bundle = peewee.ForeignKeyField(Bundle, backref="aliases", on_delete="CASCADE")
    bundle_id: int


class Finding(Model):
    bundle = peewee.ForeignKeyField(Bundle, backref="findings", on_delete="CASCADE", index=False)
    source = Text()
    found_at = Moment()

    class Meta:
        primary_key = peewee.CompositeKey("bundle", "source")
