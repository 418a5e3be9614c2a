from tests.support.repos import composer_json
from tests.support.servers import embedded_only


@embedded_only
def test_a_tag_that_composer_skips_is_listed_but_is_no_release(hub, world):
    repo = world.bundle(symfony="^6.4", tags=["v1.0.0"])
    for tag, file in {
        "v1.1.0": composer_json("acme/foo-bundle", "^7.0", version="1.0.0"),
        "v1.2.0": composer_json("acme/foo-bundle", "^7.0").replace("\n}", ",\n}"),
    }.items():
        repo.commit({"composer.json": file})
        repo.tag(tag)
    repo.commit({"composer.json": composer_json("acme/foo-bundle", "^6.4")})
    hub.run("add", "acme/FooBundle")

    shown = hub.json("show", "acme/FooBundle")
    assert (shown["latest"], shown["symfony"]) == ("v1.0.0", ["6.4"])
    assert [(tag["name"], tag["version"], tag["skipped"]) for tag in shown["tags"]] == [
        ("v1.2.0", None, "it has no readable composer.json"),
        ("v1.1.0", None, "its composer.json says that it is version '1.0.0'"),
        ("v1.0.0", "1.0.0", None),
    ]
    assert "1 stable release, up to v1.0.0" in [each["reason"] for each in shown["score_details"]]
