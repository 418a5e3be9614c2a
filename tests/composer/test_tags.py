import json

from bundlehub.composer.manifest import parse_manifest
from bundlehub.composer.tags import skipped_tags
from bundlehub.composer.versions import normalise, parse_version
from bundlehub.errors import BadInput
from tests.support.composer import composer, needs_composer
from tests.support.repos import make_repo


def file(**fields):
    return json.dumps({"name": "a/b", **fields}).encode()


TAGS = {
    "v1.0.0": file(),
    "v1.1.0": file(version="1.0.0"),
    "v1.2.0": b'{"name": "a/b",}',
    "v1.3.0": None,
    "v1.4.0": b"",
    "v1.5.0": b"{}",
    "v1.6.0": b"\xef\xbb\xbf" + file(),
    "v1.7.0": file().decode().encode("utf-16"),
    "v1.8.0": file(description="\ud800"),
    "v1.9.0": file(description="\U0001f600 \\ud800"),
    "v2.0.0": file(version="2.0"),
    "v2.1.0": file(version="2.1.0-dev"),
    "v2.2.0": file(version="2.2.x-dev"),
    "v2.3.0": file(version="soon"),
    "v2.4.0": file(version=""),
    "v2.5.0": file(version=None),
    "v2.6.0": file(version=2.6),
    "v2.7.0": file(version="dev-master"),
    "v3.0.0": file(require={"c/d": "seven"}),
    "v3.1.0": file(**{"require-dev": {"c/d": "~>1.0"}}),
    "v3.2.0": file(conflict={"c/d": ""}),
    "v3.3.0": file(provide={"c/d": "1.0 or so"}),
    "v3.4.0": file(replace={"c/d": "self.version"}, require={"e/f": 1}, suggest={"g/h": "For more"}),
    "v3.5.0": file(source={"type": "git"}),
    "v3.6.0": file(dist={"url": "b.zip"}),
    "v3.7.0": file(name="old/name"),
    "v3.8.0": b'{"type": "library"}',
    "v3.9.0": b'{"name": "a/b", "description": "caf\xe9"}',
    "4.0": file(require={"c/d": "seven"}),
    "4.0.0": file(),
    "v4.0.0": file(),
    "release-4.1.0": file(),
    "v4.2.0-beta1": file(),
    "v4.3.0-dev": file(),
    "4.x-dev": file(),
    "legacy": file(),
}


def read(data):
    try:
        return None if data is None else parse_manifest(data, 64)
    except BadInput:
        return None


@needs_composer
def test_we_skip_the_tags_that_composer_skips(tmp_path):
    repo = make_repo(tmp_path, "a/b")
    for tag, data in TAGS.items():
        repo.commit({"composer.json": data, "tag": tag})
        repo.tag(tag)
    (tmp_path / "composer.json").write_text(
        json.dumps({"repositories": [{"type": "git", "url": str(repo.path)}]})
    )
    done = composer(tmp_path, "show", "--all", "--format=json", "a/b")
    released = {normalise(version) for version in json.loads(done.stdout)["versions"]} - {"dev-main"}

    skipped = skipped_tags({tag: read(data) for tag, data in TAGS.items()}, "a/b")
    assert sorted(parse_version(tag).normalised for tag in TAGS.keys() - skipped.keys()) == sorted(released)


def test_a_skipped_tag_says_why():
    skipped = skipped_tags({tag: read(data) for tag, data in TAGS.items()}, None)
    assert "version '1.0.0'" in skipped["v1.1.0"]
    assert "constraint on c/d" in skipped["v3.0.0"]
    assert "names no package" in skipped["v3.8.0"]
    assert "4.0.0 is the same version" in skipped["v4.0.0"]
