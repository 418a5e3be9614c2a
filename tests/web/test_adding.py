"""The form and the progress page, with no worker."""

import pytest

from bundlehub.clock import in_seconds
from bundlehub.models.bundles import identity
from bundlehub.models.leases import Lease
from bundlehub.web.bundles import adding
from tests.support.servers import embedded_only
from tests.web.samples import OPERATOR, change, post, store, text_of

pytestmark = embedded_only


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("KnpMenuBundle", "Write it in two parts"),
        ("https://github.com/KnpLabs", "Write it in two parts"),
        ("https://other.example/a/b", "takes no repositories from other.example"),
        ("composer require a/b c/d:^2", "names 2 packages"),
        ("composer require --dev", "Write it in two parts"),
    ],
)
def test_a_refused_name_gets_its_own_cause_and_stays_in_the_field(client, text, advice):
    response = post(client, "/add", repository=text)
    assert response.status_code == 400 and advice in response.text and f'value="{text}"' in response.text


def test_what_is_pasted_around_a_package_name_is_left_out(client, monkeypatch):
    queued = []
    monkeypatch.setattr(adding, "_queue", lambda reference: queued.append(reference.as_text))
    pasted = dict.fromkeys(
        [
            "composer require --dev acme/menu.js:^2.0",
            "$ php composer.phar req 'acme/menu.js:^2.0 || ^3.0' -W",
            'symfony composer --no-cache require acme/menu.js "~2.0"',
            "composer require acme/menu.js=dev-feature/tabs",
            "composer require acme/menu.js && bin/console cache:clear",
            "composer require acme/menu.js; php bin/console assets:install",
            "composer require acme/menu.js php bin/console cache:clear",
            "composer require acme/menu.js bin/console cache:clear",
            "composer require acme/menu.js | tee log/out",
            "composer require acme/menu.js > log/out",
            "“acme/menu.js”",
            "composer require acme/menu.js # or acme/other",
            "composer require acme/menu.js --working-dir apps/shop",
            "composer require “acme/menu.js~2.0”",
            "`composer require acme/menu.js`",
            "acme/menu.js:^2.0",
            "acme/menu.js:2",
            "acme/menu.js@dev",
            "acme/menu.js#2.5.0",
            '"acme/menu.js": "dev-feature/tabs"',
            '"acme/menu.js": "2.*",',
            "https://packagist.org/packages/acme/menu.js#2.5.0",
            " www.packagist.org/packages/acme/menu.js/stats?query=menu",
            "https://packagist.org/packages/acme/menu.js.json",
        ],
        "acme/menu.js",
    ) | {"acme/mono:2fa/Bundle": "acme/mono:2fa/Bundle"}
    for text in pasted:
        assert post(client, "/add", repository=text).status_code == 303, text
    assert queued == list(pasted.values())


def test_a_double_click_on_the_last_allowed_add_is_not_refused(client, configure, monkeypatch):
    monkeypatch.setattr(adding, "_queue", lambda reference: None)
    configure(web_adds_per_hour=1)
    assert [post(client, "/add", repository=f"acme/{name}").status_code for name in "AAB"] == [303, 303, 429]


@pytest.mark.parametrize(
    ("path", "field"), [("/add", "repository"), ("/sign-in", "next"), ("/upgrade", "php")]
)
def test_a_form_whose_cookie_has_gone_is_shown_again_as_it_was(client, path, field):
    page = client.post(path, data={field: "typed"})
    assert page.status_code == 403 and "send the form again" in page.text
    assert f'name="{field}" value="typed"' in page.text


def test_typos_and_private_names_do_not_use_up_the_limit_which_says_when_it_ends(
    client, configure, monkeypatch
):
    def add(name):
        response = post(client, "/add", repository=f"acme/{name}")
        Lease.update(until=in_seconds(20 * 60)).execute()  # Forty minutes pass.
        return response

    monkeypatch.setattr(adding, "_queue", lambda reference: None)
    configure(web_adds_per_hour=1)
    store("acme/MenuBundle")
    store("acme/VaultBundle", public=False)
    assert [add(name).status_code for name in ("Typo", "VaultBundle", "MenuBundle")] == [303] * 3
    refused = add("Another")
    assert refused.status_code == 429 and "Try again in 20 minutes" in refused.text
    assert 1100 < int(refused.headers["Retry-After"]) <= 1200
    Lease.delete().execute()
    assert [add(f"Typo{n}").status_code for n in range(6)] == [303] * 5 + [429]


def test_the_operator_is_told_what_is_missing_and_what_was_removed(client):
    change(store("acme/MissingBundle"), status="gone", public=False)
    identity.remove(store("acme/RemovedBundle"))
    missing, removed = (
        client.get(f"/add/progress?repository=acme/{name}Bundle", auth=OPERATOR)
        for name in ("Missing", "Removed")
    )
    assert "No repository or package has that name" in missing.text and "✓" not in missing.text
    assert "bundlehub add acme/RemovedBundle brings it back" in text_of(removed)
    assert "removed" not in client.get("/add/progress?repository=acme/RemovedBundle").text
