from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from bundlehub.errors import BadReference
from bundlehub.models.bundles.references import parse_public_reference, parse_reference
from bundlehub.settings import get_settings
from tests.support.repos import make_bundle

PIECES = [
    "https://",
    "ssh://",
    "git@",
    "file://",
    "github.com",
    "gitlab.com",
    "example.org",
    "/",
    ":",
    "@",
    "#",
]
PIECES += ["..", ".git", "a", "B", "-", "%2e", "[", "]", "\\", "?", " ", "é", "8", "~", "\0", "www.", "git+"]
texts = st.one_of(st.text(), st.lists(st.sampled_from(PIECES), max_size=10).map("".join))
thorough = settings(max_examples=600, suppress_health_check=[HealthCheck.function_scoped_fixture])


@pytest.mark.parametrize(
    "text",
    [
        "KnpLabs/KnpMenuBundle",
        " knplabs/knpmenubundle.git/ ",
        "github.com/KnpLabs/KnpMenuBundle",
        "HTTPS://WWW.GitHub.com:443/KnpLabs/KnpMenuBundle/",
        "http://github.com/KnpLabs/KnpMenuBundle/blob/master/README.md?plain=1#L3",
        "https://user:secret@github.com/KnpLabs/KnpMenuBundle.git",
        "git@github.com:KnpLabs/KnpMenuBundle.git",
        "ssh://git@github.com/KnpLabs/KnpMenuBundle",
        "git://github.com/KnpLabs/KnpMenuBundle.git",
        "git+https://github.com/KnpLabs/KnpMenuBundle.git",
    ],
)
def test_every_spelling_of_a_github_repository_has_one_key(text):
    reference = parse_reference(text, get_settings())
    assert reference.key == "github:knplabs/knpmenubundle"
    assert reference.url.lower() == "https://github.com/knplabs/knpmenubundle.git"


@pytest.mark.parametrize(
    "spellings",
    [
        ("https://gitlab.com/Group/Sub/Name/-/tree/main", "git@gitlab.com:group/sub/name.git"),
        ("https://bitbucket.org/team/name/src/master/", "bitbucket.org/team/name.git"),
        ("https://u:p@Git.Example.org/team/name.git/", "git@git.example.org:team/name"),
        (
            "https://git.example.org/team/name/-/tree/main",
            "https://git.example.org/team/name/src/branch/main",
        ),
    ],
)
def test_spellings_on_other_hosts_agree(spellings):
    first, second = (parse_reference(text, get_settings()) for text in spellings)
    assert first.key == second.key and not first.on_github and "u:p" not in first.url


def test_a_local_path_has_one_key_however_it_is_reached(tmp_path):
    path = make_bundle(tmp_path, "acme/FooBundle").path
    (tmp_path / "link").symlink_to(path)
    spellings = (str(path), path.as_uri(), "acme/FooBundle.git", "./link/", "acme/../link")
    assert {parse_reference(text, get_settings()).url for text in spellings} == {str(path)}


def test_only_the_configured_github_counts_as_github(configure):
    configure(github_url="https://code.example.org/git")
    assert parse_reference("a/b", get_settings()).url == "https://code.example.org/git/a/b.git"
    assert parse_reference("https://code.example.org/git/a/b/issues", get_settings()).on_github
    for other in ("https://github.com/a/b", "https://code.example.org.evil.example/git/a/b"):
        assert not parse_reference(other, get_settings()).on_github


@pytest.mark.parametrize(
    "text",
    [
        "",
        "name",
        "a/b/c",
        "a/..",
        "https://github.com/a",
        "https://github.com/topics/x",
        "ftp://h.example/a/b",
    ]
    + ["ssh://-oProxyCommand=x/a", "h.example:-x", "https://h.example/a/../b", "a/b\nc", "a/" + "b" * 600],
)
def test_what_names_no_repository_is_refused(text):
    with pytest.raises(BadReference):
        parse_reference(text, get_settings())


@pytest.mark.parametrize(
    "start", ["u:s3cret@", "u:s3/cret@", "s3cret@", "https://u:123/s3cret@", "ssh://u:s3cret@"]
)
def test_no_spelling_lets_a_password_into_a_reference_or_its_refusal(start):
    try:
        outcome = parse_reference(f"{start}git.example.org/acme/foo", get_settings())
    except BadReference as refusal:
        outcome = refusal
    assert "cret" not in str(outcome)


def test_ssh_is_kept_for_the_user_and_never_for_a_stranger():
    text = "git@gitlab.com:acme/private.git"
    assert parse_reference(text, get_settings()).url == text
    assert parse_public_reference(text, get_settings()).url == "https://gitlab.com/acme/private.git"


def test_owner_and_name_mean_github_even_beside_a_clone(tmp_path):
    (tmp_path / "acme/Foo/.git").mkdir(parents=True)
    assert (
        parse_reference("acme/Foo", get_settings()).on_github
        and not parse_reference("acme/Foo/", get_settings()).on_github
    )


def test_a_refusal_does_not_repeat_a_password():
    with pytest.raises(BadReference) as refusal:
        parse_reference("https://user:se/cret@h.example:port/a", get_settings())
    assert "cret" not in str(refusal.value)


@thorough
@given(texts)
def test_a_reference_is_refused_or_reads_the_same_from_its_own_url(text):
    try:
        reference = parse_reference(text, get_settings())
    except BadReference:
        return
    assert parse_reference(reference.url, get_settings()).key == reference.key


@thorough
@given(texts)
def test_a_strangers_reference_never_leaves_the_allowed_hosts(text):
    with suppress(BadReference):
        assert parse_public_reference(text, get_settings()).url.startswith(
            ("https://github.com/", "https://gitlab.com/")
        )
