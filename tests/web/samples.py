"""Stores bundles as the pipeline would, with no git and no actors, and reads pages."""

import html
import json
import re

from bundlehub.composer.manifest import parse_manifest
from bundlehub.models.bundles import fetched, identity
from bundlehub.models.bundles.bundle import Bundle
from bundlehub.models.bundles.git_data import record_contents, record_history, record_refs
from bundlehub.models.bundles.references import parse_reference
from bundlehub.models.bundles.runs import Run
from bundlehub.models.bundles.scores import score_bundles
from bundlehub.models.database import transaction
from bundlehub.models.rows import assign
from bundlehub.settings import get_settings
from tests.support.repos import composer_json, days_ago

PASSWORD = "correct horse"
OPERATOR = ("operator", PASSWORD)
SHA = "a" * 40
PAGINATOR = {"v7.0.0-beta1": "^5.4 || ^8.0", "v6.9.1": "^6.4 || ^7.0", "v5.9.0": "^5.4", "v5.8.0": "^5.4"}


def store(name, *, readme="# Hello\n", readme_path="README.md", tags=None, idle=1, composer=None, **fields):
    """`tags` gives each tag's Symfony constraint. Other keywords are fields of the bundle."""
    package = "/".join(name.split("/")[-2:]).replace("Bundle", "-bundle").lower()

    def manifest(symfony="^6.4 || ^7.0"):
        return parse_manifest(composer_json(package, symfony, **(composer or {})).encode(), 64)

    releases = [
        fetched.FetchedTag(name=tag, commit=SHA, date=days_ago(30), manifest=manifest(symfony))
        for tag, symfony in (tags or {"v1.0.0": "^6.4 || ^7.0"}).items()
    ]
    commit = fetched.FetchedCommit(
        sha=SHA, author="Example Maintainer", date=days_ago(idle), message="Tidy up"
    )
    with transaction():
        (id,) = identity.register([parse_reference(name, get_settings())], identity.BY_HAND).new
        bundle = Bundle.get_by_id(id)
        assign(bundle, **{"public": True, **fields})
        record_refs(Run.get_by_id(id), fetched.Refs("main", SHA, {}))
        record_contents(bundle, fetched.Contents(readme_path=readme_path, readme=readme.encode()), manifest())
        record_history(bundle, fetched.History([commit], releases, {}, 1, commit.date))
        score_bundles([bundle], get_settings().weights)
    return bundle


def change(bundle, **fields):
    with transaction():
        Bundle.update(**fields).where(Bundle.id == bundle.id).execute()


def names(response):
    return re.findall(r'<h2><a href="/bundles/([^"?]+)', response.text)


def text_of(response):
    return " ".join(html.unescape(re.sub("<[^>]*>", "", response.text.replace("<td", " <td"))).split())


def post(client, path, headers=None, **form):
    """As one of the site's forms does."""
    token = re.search('name="token" value="(.*?)"', client.get("/add").text)[1]
    return client.post(path, data={"token": token, **form}, headers=headers)


def application(world):
    """The files of one on Symfony 6.4, with a bundle whose next major is for Symfony 7."""
    publish, bundle = world.packagist.publish, "acme/menu-bundle"
    publish("symfony/config", "v7.4.0")
    publish(bundle, "2.0.0", type="symfony-bundle", require={"symfony/config": "^7.0"})
    locked = [
        publish(bundle, "1.0.0", type="symfony-bundle", require={"symfony/config": "^6.4"}),
        publish("symfony/config", "v6.4.0"),
    ]
    manifest = {"name": "secret/shop", "require": {bundle: "^1.0", "symfony/config": "6.4.*"}}
    return {"lock": json.dumps({"packages": locked}).encode(), "json": json.dumps(manifest).encode()}
