"""A company's policy: a bundle should say how to report a vulnerability, and somebody hears of a poor one.

It also notes which releases ship a private key.

bundlehub.yml names this module, so in this folder every worker and command loads it:

    bundlehub add KnpLabs/KnpMenuBundle
    bundlehub show KnpLabs/KnpMenuBundle
"""

import bundlehub

LOWEST_SCORE = 50


@bundlehub.stage(after="history")
def security_policy(bundle: bundlehub.BundleView) -> dict[str, str | None]:
    """A stage may read files. What it returns is stored."""
    places = ("SECURITY.md", ".github/SECURITY.md", "docs/SECURITY.md")
    return {"path": next((path for path in places if bundle.read_file(path)), None)}


@bundlehub.stage(after="history")
def private_keys(bundle: bundlehub.BundleView) -> dict[str, list[str]]:
    """List the private keys that each release ships. Only releases that are new to this stage are read."""
    found = dict(bundle.extras.get("private_keys", {}))
    for tag in bundle.new_tags:
        with bundle.checkout(tag.name) as folder:
            files = (path for path in folder.rglob("*.pem") if path.is_file())
            keys = (path for path in files if b"PRIVATE KEY" in path.read_bytes())
            found[tag.name] = sorted(path.relative_to(folder).as_posix() for path in keys)
    return found


@bundlehub.rule(weight=15)
def takes_reports(bundle: bundlehub.Facts) -> tuple[float, str]:
    """A rule judges what is stored."""
    if path := bundle.extras.get("security_policy", {}).get("path"):
        return 1.0, f"{path} says how to report a vulnerability"
    return 0.0, "does not say how to report a vulnerability"


@bundlehub.on("bundle.scored")
def warn_of_a_poor_bundle(event: bundlehub.Event) -> None:
    """A subscriber hears of every new score, also of one that the night gives with no new commit."""
    before, after = event.data["before"], event.data["after"]
    if after < LOWEST_SCORE and (before is None or before >= LOWEST_SCORE):
        print(f"review {event.data['name']}: its score is {after}", flush=True)
