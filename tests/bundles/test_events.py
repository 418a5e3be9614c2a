"""What a subscriber that keeps a copy of the index must hear of."""

import json

from bundlehub.models.bundles import identity
from bundlehub.models.bundles.references import parse_reference
from bundlehub.models.bundles.runs import Run
from bundlehub.models.queues.events import EventBatch, Subscription
from bundlehub.models.rows import assign
from bundlehub.settings import get_settings
from tests.web.samples import store


def recorded():
    return [event["data"] for batch in EventBatch.select() for event in json.loads(bytes(batch.events))]


def test_a_bundle_that_turns_private_has_changed(database):
    bundle = store("acme/FooBundle", public=True)
    Subscription.create(subscriber="mirror", events="bundle.changed")

    with Run.with_bundles(Run.bundle == bundle.id)[0].holding() as run:
        assign(run.bundle, public=False)

    assert [(each["before"]["public"], each["after"]["public"]) for each in recorded()] == [(True, False)]


def test_a_listed_bundle_that_is_merged_into_another_is_removed(database):
    store("acme/FooBundle")
    double = store("acme/OldBundle")
    Subscription.create(subscriber="mirror", events="bundle.status_changed")

    with identity.exclusively():
        (run,) = Run.with_bundles(Run.bundle == double.id, lock=True)
        identity.relocate(run, parse_reference("acme/FooBundle", get_settings()))

    assert [(each["name"], each["after"]) for each in recorded()] == [("acme/OldBundle", "removed")]
