import re
import shlex

import pytest

from bundlehub.clock import now
from bundlehub.composer import advisories
from bundlehub.models.bundles.advisories import Advisory
from bundlehub.models.bundles.git_data import KnownRefs, Tag
from tests.support.servers import embedded_only
from tests.web.samples import PAGINATOR, store, text_of

pytestmark = embedded_only


def command(response):
    return next(iter(re.findall("composer require .*?(?= Releases and)", text_of(response))), None)


def test_a_dormant_bundle_is_marked_but_a_finished_one_is_not(client):
    store("acme/OldBundle", idle=5000, tags={"v1.0.0": "^2.1"})
    store("acme/FinishedBundle", idle=1000)
    assert client.get("/").text.count(">dormant<") == 1
    old = text_of(client.get("/bundles/acme/OldBundle"))
    assert "is dormant: its last commit was 13 years ago" in old and "refreshed" not in old
    assert "dormant" in client.get("/badges/acme/OldBundle.svg").text
    assert "dormant" not in client.get("/bundles/acme/FinishedBundle").text


@pytest.mark.parametrize(
    ("tags", "symfony", "expected", "warning"),
    [
        (PAGINATOR, "", "acme/foo-bundle", None),
        (PAGINATOR, "8.0", "acme/foo-bundle:7.0.0-beta1", "No stable release declares Symfony 8.0"),
        (PAGINATOR, "4.4", None, "No stable release declares Symfony 4.4"),
        ({"0.3.2": "^7.0"}, "7.4", "'acme/foo-bundle:^0.3.2'", None),
        ({"v1.0.0-RC1": "^7.0"}, "", "acme/foo-bundle:1.0.0-RC1", "has no stable release"),
        ({"nightly": "^7.0"}, "", "acme/foo-bundle:dev-main", "has no stable release"),
    ],
)
def test_the_command_is_plain_only_for_a_stable_release(client, tags, symfony, expected, warning):
    store("acme/FooBundle", tags=tags)
    page = client.get(f"/bundles/acme/FooBundle?symfony={symfony}")
    assert command(page) == (expected and f"composer require {expected}")
    assert warning in page.text if warning else 'class="notice' not in page.text


@pytest.mark.parametrize(
    ("branch", "version"), [("2.x", "2.x-dev"), ("2.1", "2.1.x-dev"), ("a;'$b", "dev-a;'$b")]
)
def test_a_branch_is_one_argument_named_as_composer_does(client, branch, version):
    store("acme/FooBundle", tags={"nightly": "^7.0"})
    KnownRefs.update(branch=branch).execute()
    words = shlex.split(command(client.get("/bundles/acme/FooBundle")))
    assert words == ["composer", "require", f"acme/foo-bundle:{version}"]


def test_a_replacement_leads_to_its_page_or_else_to_packagist(client):
    store("acme/NewBundle")
    store("acme/VaultBundle", public=False)
    for name, address in {
        "acme/new-bundle": "/bundles/acme/NewBundle",
        "symfony/mailer": "https://packagist.org/packages/symfony/mailer",
        "acme/vault-bundle": "https://packagist.org/packages/acme/vault-bundle",
    }.items():
        old = store(f"old/{name.partition('/')[2]}", composer={"abandoned": name})
        assert f'<a href="{address}" rel="nofollow">{name}</a>' in client.get(f"/bundles/{old.name}").text


def test_each_reason_names_its_rule_and_the_most_that_it_gives(client):
    bundle = store("acme/MenuBundle", idle=212)
    page = text_of(client.get("/bundles/acme/MenuBundle"))
    assert all("{points} of {most} {rule}: {reason}".format(**each) in page for each in bundle.score_details)
    assert "ago" not in page.partition("Score: ")[2].partition("Latest commits")[0]


def test_advisories_are_judged_against_the_release_to_install(client):
    store("acme/MenuBundle", tags=PAGINATOR)
    Advisory.store(
        {"acme/menu-bundle": [advisories.PublishedAdvisory("PKSA-1", "<6", "A flaw")]}, now(), whole=True
    )
    assert "affects v5.9.0 A flaw" in text_of(client.get("/bundles/acme/MenuBundle?symfony=5.4"))
    assert "1 about other releases" in client.get("/bundles/acme/MenuBundle").text


def test_a_tag_that_composer_skips_is_never_advised(client):
    store("acme/MenuBundle", tags=PAGINATOR)
    Tag.update(skipped="its composer.json is broken").where(Tag.name == "v5.9.0").execute()
    for path in ("/", "/bundles/acme/MenuBundle"):
        page = client.get(f"{path}?symfony=5.4").text
        assert "v5.8.0" in page and "5.9.0" not in page


def test_pre_releases_take_one_row_and_the_advised_release_is_in_view(client):
    tags = {f"v9.0.0-beta{n}": f"^7.{n % 5}" for n in range(1, 9)} | {
        f"v{n}.0.0": "^7.0" for n in range(2, 9)
    }
    store("acme/MenuBundle", tags=tags | {"v1.0.0": "^4.4"})
    recent = client.get("/bundles/acme/MenuBundle?symfony=4.4").text.partition("<details>")[0]
    rows = re.findall(r'<th scope="row">(\S+)', recent)
    assert rows == ["v9.0.0-beta8", "v8.0.0", "v7.0.0", "v6.0.0", "v5.0.0", "v4.0.0", "v1.0.0"]
