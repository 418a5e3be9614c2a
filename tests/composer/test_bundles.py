import pytest

from bundlehub.bundles.pipeline.is_bundle import rejection
from bundlehub.composer.manifest import Manifest
from bundlehub.models.bundles.fetched import Contents

CLASS = Contents(bundle_class="src/AcmeMenuBundle.php")
CLASS_AND_KERNEL = Contents(bundle_class="src/AcmeMenuBundle.php", application=True)


@pytest.mark.parametrize(
    ("manifest", "contents"),
    [
        (Manifest(type="Symfony-Bundle"), Contents()),
        (Manifest(type="sylius-plugin"), Contents()),
        (Manifest(type="symfony-bundle"), CLASS_AND_KERNEL),
        (Manifest(type="library"), CLASS),
        (Manifest(name="acme/menu-bundle", type="project"), CLASS),
        (None, CLASS),
    ],
)
def test_bundles_are_accepted(manifest, contents):
    assert rejection(manifest, contents) is None


@pytest.mark.parametrize(
    ("manifest", "contents", "reason"),
    [
        (Manifest(name="acme/shop", type="project"), CLASS, "an application"),
        (None, CLASS_AND_KERNEL, "an application"),
        (Manifest(type="symfony-bundle"), Contents(application=True), "an application"),
        (Manifest(name="symfony/symfony"), CLASS, "framework itself"),
        (Manifest(name="composer/ca-bundle"), Contents(), "type library"),
        (None, Contents(), "no composer.json"),
        (None, Contents(composer_json=b"{"), "no readable composer.json"),
    ],
)
def test_the_rest_get_a_reason(manifest, contents, reason):
    assert reason in rejection(manifest, contents)
