import random
import subprocess
from datetime import UTC, datetime

import pytest

from bundlehub.bundles.git.object_headers import MAX_AUTHOR, MAX_MESSAGE
from tests.support.gitcheck import assert_matches_git, read_all
from tests.support.repos import GIT_ENV, composer_json, days_ago, make_repo

BOT = "dependabot[bot] <1+dependabot[bot]@example.org>"


def literal(repo, kind, data):
    command = ["git", "-C", repo.path, "hash-object", "-w", "--literally", "--stdin", "-t", kind]
    return subprocess.check_output(command, input=data, env=GIT_ENV).decode().strip()


def odd_commit(repo, person, message=b"Odd", extra=b""):
    tree, parent = repo.git("rev-parse", "HEAD^{tree}").encode(), repo.head.encode()
    data = b"tree %b\nparent %b\nauthor %b\ncommitter %b\n%b\n%b" % (
        tree,
        parent,
        person,
        person,
        extra,
        message,
    )
    repo.set_ref("refs/heads/main", literal(repo, "commit", data))


@pytest.mark.parametrize("seed", range(3))
def test_a_tangled_history_reads_as_in_git(remote, root, seed):
    dice, repo = random.Random(seed), make_repo(root, "acme/FooBundle")
    made = [repo.commit({"README": "Hello"}, date=days_ago(600))]
    dates = [days_ago(days + 0.5) for days in range(500, 0, -5)]
    for number in range(300):
        parents = list(dict.fromkeys(dice.choices(made[-8:], k=dice.choice([1, 1, 2, 3]))))
        made.append(repo.commit({}, str(number), parents=parents, date=dates[number // 3]))
    assert_matches_git(remote, repo)
    this_year = int(repo.git("rev-list", "--count", "--since=365.days", "HEAD"))
    assert sum(read_all(remote)[2].activity.values()) == this_year > 30


def test_activity_counts_people_and_not_bots(remote, root):
    repo, day = make_repo(root, "acme/FooBundle"), days_ago(10).replace(microsecond=0)
    repo.commit({"README": ""}, author="Earlier Example <early@example.org>", date=days_ago(400))
    for author in ("Example Abbot <a@example.org>", "example abbot <b@example.org>", "Other <o@example.org>"):
        repo.commit({}, author=author, date=day)
    for author in (BOT, "StyleCI Bot <bot@example.org>", "github-actions <ci@example.org>"):
        repo.commit({}, author=author)
    history = read_all(remote)[2]
    assert (history.activity, history.authors) == ({day.date().isoformat(): 3}, 2)
    assert history.last_commit_at == day


def test_the_last_human_commit_is_found_behind_years_of_bots(remote, root):
    repo, date = make_repo(root, "acme/FooBundle"), datetime(2015, 1, 1, tzinfo=UTC)
    repo.commit({"README": ""}, date=date)
    for number in range(100):
        repo.commit({}, author=BOT, date=days_ago(1000 - number))
    history = read_all(remote)[2]
    assert (history.last_commit_at, history.activity, len(history.commits)) == (date, {}, 30)


def test_odd_commits_are_read(anywhere, bundle):
    odd_commit(bundle, b"Caf\xe9 <a@b> 1500000000 +0100", b"D\xe9j\xe0", b"encoding ISO-8859-1\n")
    odd_commit(bundle, b"A\xff <a@b> 1500000000 +99999", b"Bad \xff\0 bytes", b"encoding no-such\n")
    odd_commit(bundle, b"B" * 5000 + b" <a@b> 99999999999999999 --700", b"m" * 100_000)
    odd_commit(bundle, b"No date <a@b>")
    odd_commit(bundle, b"Future <a@b> 9000000000 +0000")
    history = read_all(anywhere)[2]
    future, undated, long, garbled, latin = history.commits[:5]
    assert (latin.author, latin.message, garbled.message) == ("Café", "Déjà", "Bad \ufffd bytes")
    assert (len(long.author), len(long.message)) == (MAX_AUTHOR, MAX_MESSAGE)
    assert (future.date.year, undated.date.year, long.date.year, garbled.date.year) == (
        2255,
        1970,
        1970,
        2017,
    )
    assert history.last_commit_at == history.commits[5].date


def test_odd_tags_are_followed_or_left_out(anywhere, bundle):
    date = datetime(2020, 2, 2, tzinfo=UTC)
    bundle.tag("nested", bundle.git("rev-parse", "v1.1.0"), annotated=True, date=date)
    bundle.tag("blob", bundle.git("rev-parse", "HEAD:README.md"), annotated=True)
    bundle.tag("tree", bundle.git("rev-parse", "HEAD^{tree}"))
    bundle.tag("caf\udce9")
    bundle.tag(
        "no-tagger", literal(bundle, "tag", b"object %b\ntype commit\ntag x\n\nOld" % bundle.head.encode())
    )
    history = read_all(anywhere)[2]
    tags = {tag.name: tag for tag in history.tags}
    assert set(tags) == {"v1.0.0", "v1.1.0", "nested", "caf\\xe9", "no-tagger"}
    assert (tags["nested"].commit, tags["nested"].date) == (tags["v1.1.0"].commit, date)
    assert tags["no-tagger"].date == tags["caf\\xe9"].date == history.commits[0].date


def test_each_tag_has_its_own_manifest(remote, bundle):
    files = {"broken": "{", "deep": "[" * 5000, "none": None, "v2": composer_json("acme/renamed")}
    for name, content in files.items():
        bundle.tag(name, bundle.commit({"composer.json": content}))
    manifests = {tag.name: tag.manifest for tag in read_all(remote)[2].tags}
    assert manifests["v1.0.0"] is manifests["v1.1.0"]
    assert (manifests["v1.0.0"].name, manifests["v2"].name) == ("acme/foo-bundle", "acme/renamed")
    assert manifests["broken"] is manifests["deep"] is manifests["none"] is None
