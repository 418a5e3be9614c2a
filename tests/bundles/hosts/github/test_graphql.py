import json
from dataclasses import replace

import pytest
from dulwich.objects import Commit, Tag, Tree
from dulwich.repo import Repo

from bundlehub.errors import BadToken, QuotaSpent, Unavailable
from bundlehub.models.bundles.fetched import GitHubRefs
from tests.support.http import json_response


def add_many(fake, count):
    return [(it.name, it.node_id) for it in (fake.add(f"acme/b{number}") for number in range(count))]


def names(answers):
    return {index: facts and facts.name for index, facts in answers}


def test_a_hundred_repositories_by_id_and_name_take_one_request(github, fake):
    wanted = [(name, node_id if n % 3 else None) for n, (name, node_id) in enumerate(add_many(fake, 100))]
    assert names(github.repositories(wanted)) == {index: name for index, (name, _) in enumerate(wanted)}
    assert fake.counts == {"graphql": 1}


@pytest.mark.parametrize(
    "facts",
    [
        {"stars": 9, "forks": 3, "watchers": 2, "issues": 4, "pull_requests": 5, "topics": ("z", "a")},
        {"license": "NOASSERTION", "homepage": "", "description": "", "owner_type": "Organization"},
        {"license": None, "pushed_at": None, "archived": True, "homepage": "https://example.org"},
        {"private": True, "description": "Text"},
        {"fork": True},
    ],
)
def test_graphql_and_rest_tell_the_same_facts(github, fake, facts):
    fake.add("acme/a", **facts)
    [(_, found)] = github.repositories([("acme/a", None)])
    assert replace(found, refs=None) == github.repository("acme/a")


def test_refs_hold_the_head_and_the_five_newest_tags_unpeeled(github, fake):
    fake.add("acme/a")
    fake.add("acme/empty")
    (fake.root / "acme").mkdir(parents=True)
    with Repo.init_bare(fake.root / "acme/a.git", mkdir=True, default_branch=b"2.x") as git:
        git.object_store.add_object(Tree())
        for number in range(6, 13):
            person = f"Example <e@example.org> {number} +0000"
            commit = Commit.from_string(
                f"tree {Tree().id.decode()}\nauthor {person}\ncommitter {person}\n\n.".encode()
            )
            tag = Tag.from_string(
                f"object {commit.id.decode()}\ntype commit\ntag t\ntagger {person}\n\n.".encode()
            )
            git.object_store.add_object(commit)
            git.object_store.add_object(tag)
            git.refs[b"refs/heads/2.x"], git.refs[b"refs/tags/v%d" % number] = commit.id, tag.id
        newest = {f"v{n}": git.refs[b"refs/tags/v%d" % n].decode() for n in range(8, 13)}
    found = dict(github.repositories([("acme/a", None), ("acme/empty", None)]))
    assert found[0].refs == GitHubRefs("2.x", commit.id.decode(), 7, newest)
    assert found[1].refs == GitHubRefs(None, None, 0, {})


def test_the_node_id_wins_over_a_name_that_another_has_taken(github, fake):
    first = fake.add("acme/old")
    fake.rename("acme/old", "acme/new")
    fake.add("acme/old")
    assert names(github.repositories([("acme/old", first.node_id)])) == {0: "acme/new"}


def test_missing_is_none_and_any_other_error_is_left_out(github, fake):
    wanted = add_many(fake, 3)
    fake.delete("acme/b0")
    fake["acme/b1"].forbidden = True
    wanted += [("acme/TimeoutBundle", None), ("acme/b1", None)]
    assert names(github.repositories(wanted)) == {0: None, 2: "acme/b2", 3: None}
    assert len(fake.requests) == 1


def test_a_null_without_an_error_of_its_own_is_not_gone(github, fake):
    error = {"type": "NOT_FOUND", "path": ["nodes", 1, "owner"], "message": "Not found"}
    fake.script(json_response({"data": {"nodes": [None, None, {}]}, "errors": [error]}))
    assert list(github.repositories(add_many(fake, 3))) == []


def test_names_travel_as_variables(github, fake):
    assert names(github.repositories([('odd"} {/na\\me', None)])) == {0: None}
    assert "odd" not in json.loads(fake.requests[0].body)["query"]


@pytest.mark.parametrize("status", [200, 502, 504])
def test_a_batch_that_times_out_is_halved_and_stays_small(github, fake, status):
    fake.max_batch, fake.timeout_status = 30, status
    assert sorted(names(github.repositories(add_many(fake, 100)))) == list(range(100))
    assert len(fake.requests) == 7  # 100, 50, the probe, and 25 four times.


@pytest.mark.parametrize("slow", [0, 13, 39])
def test_one_slow_repository_does_not_cost_the_others(github, fake, slow):
    wanted = add_many(fake, 40)
    fake[f"acme/b{slow}"].heavy = True
    assert set(names(github.repositories(wanted))) == set(range(40)) - {slow}
    assert len(fake.requests) <= 14


@pytest.mark.parametrize(
    ("status", "count", "requests"), [(502, 100, 3), (504, 1, 2), (503, 100, 1), (404, 9, 1)]
)
def test_an_outage_does_not_fan_out(github, fake, status, count, requests):
    fake.down = status
    with pytest.raises(Unavailable):
        list(github.repositories(add_many(fake, count)))
    assert len(fake.requests) == requests


def test_a_hanging_github_does_not_fan_out(github, fake, configure):
    configure(limits_network_seconds=0.1)
    fake.hanging = True
    with pytest.raises(Unavailable):
        list(github.repositories(add_many(fake, 100)))
    assert len(fake.requests) <= 3


def test_a_github_that_answers_only_the_probe_is_given_up(github, fake):
    fake.max_batch = 0
    with pytest.raises(Unavailable):
        list(github.repositories(add_many(fake, 100)))
    assert len(fake.requests) == 12


def test_answers_before_an_error_are_kept(github, fake):
    fake.max_batch, answers = 5, []
    fake.set_quota("graphql", 2)
    with pytest.raises(QuotaSpent):
        answers.extend(index for index, _ in github.repositories(add_many(fake, 10)))
    assert answers == [0, 1, 2, 3, 4]


def test_without_a_token_nothing_is_sent(github, fake, configure):
    configure(github_token="")
    with pytest.raises(BadToken, match="set GITHUB_TOKEN"):
        list(github.repositories([("acme/a", None)]))
    assert fake.requests == []
