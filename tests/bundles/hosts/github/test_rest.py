from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
from werkzeug.utils import redirect
from werkzeug.wrappers import Response

from bundlehub.errors import AccessDenied, BadToken, SettingsError, Unavailable
from bundlehub.models.bundles.fetched import GitHubRepository
from bundlehub.settings import get_settings
from tests.support.github import FakeGitHub
from tests.support.http import json_response, serve


def test_a_repository_is_described_in_one_request_without_a_token(github, fake, configure):
    configure(github_token="")
    added = fake.add(
        "Acme/MenuBundle",
        stars=50,
        forks=7,
        watchers=4,
        issues=2,
        pull_requests=1,
        description="Menüs",
        homepage="",
        topics=("symfony", "menu"),
        owner_type="Organization",
        archived=True,
    )
    assert github.repository("acme/menubundle") == GitHubRepository(
        id=added.id,
        node_id=added.node_id,
        name="Acme/MenuBundle",
        owner_id=1,
        owner_kind="organization",
        description="Menüs",
        homepage=None,
        stars=50,
        forks=7,
        watchers=4,
        open_issues=3,
        license="MIT",
        topics=("menu", "symfony"),
        archived=True,
        fork=False,
        private=False,
        pushed_at=datetime(2026, 1, 1, tzinfo=UTC),
    )
    [request] = fake.requests
    assert "Authorization" not in request.headers


def test_a_rename_is_followed_and_the_ledger_learns_of_both_requests(github, fake, ledger):
    fake.add("acme/old")
    fake.rename("acme/old", "other/new")
    assert github.repository("acme/old").name == "other/new"
    assert [remaining for _, _, remaining, _ in ledger.recorded] == [4998]


def test_an_id_finds_the_repository_after_another_takes_its_name(github, fake):
    first = fake.add("acme/old")
    fake.rename("acme/old", "acme/new")
    second = fake.add("acme/old")
    assert github.repository(first.id).name == "acme/new"
    assert github.repository("acme/old").id == second.id
    assert github.repository(1) is None


def test_a_redirect_to_another_origin_is_not_followed(github, fake):
    other = FakeGitHub()
    with serve(other) as url, pytest.raises(Unavailable, match="another server"):
        fake.script(redirect(f"{url.replace('127.0.0.1', 'localhost')}/api/v3/repositories/1", 301))
        github.repository("acme/a")
    assert (len(fake.requests), other.requests) == (1, [])


def test_a_redirect_loop_ends(github, fake):
    fake.script(*(redirect(f"{get_settings().github_api_url}/repositories/1", 301) for _ in range(50)))
    with pytest.raises(Unavailable, match="without end"):
        github.repository("acme/a")
    assert len(fake.requests) == 2


@pytest.mark.parametrize("state", ["deleted", "blocked"])
def test_what_was_deleted_or_taken_down_is_none(github, fake, state):
    fake.add("acme/a", **{state: True})
    assert github.repository("acme/a") is None


@pytest.mark.parametrize(
    "policy",
    [
        "Resource protected by organization SAML enforcement.",
        "The 'acme' organization forbids access via a fine-grained personal access tokens if the token's…",
        "Although you appear to have the correct credentials, the organization has an IP allow list enabled",
    ],
)
def test_a_policy_on_tokens_hides_nothing_public_and_proves_nothing_gone(github, fake, ledger, policy):
    fake.policy = policy
    fake.add("acme/public", forbidden=True, stars=3)
    fake.add("acme/private", forbidden=True, private=True)
    assert github.repository("acme/public").stars == 3
    assert [limit for each in (ledger, ledger.stranger) for _, limit, _, _ in each.recorded] == [5000, 60]
    with pytest.raises(AccessDenied, match=policy[:20]):
        github.repository("acme/private")
    fake.anonymous_quotas["core"].remaining = 0
    with pytest.raises(AccessDenied):
        github.repository("acme/public")


def test_an_organisation_is_listed_with_its_private_repositories(github, fake):
    names = [fake.add(f"acme/b{n}", owner_type="Organization", private=n % 2).name for n in range(120)]
    fake.add("person/a")
    assert list(github.organisation("acme")) == names
    assert len(fake.requests) == 2
    with pytest.raises(SettingsError, match="no organisation 'person'"):
        list(github.organisation("person"))


def test_a_private_repository_needs_the_token(github, fake, configure):
    fake.add("acme/a", private=True)
    assert github.repository("acme/a").private
    configure(github_token="")
    assert github.repository("acme/a") is None


@pytest.mark.parametrize(
    "reply",
    [
        *(202, 403, 404, 451, 500, 502, 503),
        Response("<html>Sign in to the network</html>"),
        Response('{"id": 1, "full_na'),
        json_response([]),
        json_response({"id": 1}),
        json_response({"message": "no Route matched with those values"}, 404),
        json_response({"message": "Forbidden"}, 403),
    ],
)
def test_an_outage_never_reads_as_gone_and_is_not_retried(github, fake, reply):
    fake.add("acme/a")
    fake.script(reply)
    with pytest.raises(Unavailable):
        github.repository("acme/a")
    assert len(fake.requests) == 1


def test_a_hanging_server_is_given_up(github, fake, configure):
    configure(limits_network_seconds=0.1)
    fake.hanging = True
    with pytest.raises(Unavailable, match="within 0.1 seconds"):
        github.repository("acme/a")


def test_a_stopped_server_is_unavailable(github, configure):
    with serve(FakeGitHub()) as url:
        configure(github_url=url)
    with pytest.raises(Unavailable, match="cannot reach"):
        github.repository("acme/a")


def test_a_refused_token_is_named_but_not_shown(github, fake, configure):
    configure(github_token="ghp_revoked")
    fake.script(None, json_response({"message": "ghp_revoked is not valid"}, 401))
    for _ in range(2):
        with pytest.raises(BadToken, match="GITHUB_TOKEN") as caught:
            github.repository("acme/a")
        assert "ghp_revoked" not in str(caught.value)


def test_threads_that_share_the_client_get_their_own_answers(github, fake):
    names = [fake.add(f"acme/b{number}").name for number in range(60)]
    with ThreadPoolExecutor(6) as pool:
        assert [found.name for found in pool.map(github.repository, names)] == names


def test_redirects_that_go_round_in_a_circle_end_soon(github, fake):
    api = get_settings().github_api_url
    fake.script(*(redirect(f"{api}/repositories/{number % 2}", 301) for number in range(50)))
    with pytest.raises(Unavailable, match="without end"):
        github.repository("acme/a")
    assert len(fake.requests) == 6
