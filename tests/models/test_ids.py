"""An id that a person or a cursor may hold is never used twice."""

import peewee

from bundlehub.models.bundles.bundle import Owner
from bundlehub.models.fields import Serial
from bundlehub.models.queues.failures import Failure
from bundlehub.models.schema import MODELS


def test_dropping_a_failure_twice_spares_the_one_that_came_between(database):
    Failure.record(key="first", kind="location", queue="q", reason="", body=b"")
    id = Failure.get().id
    assert Failure.drop_many([id]) == [id]
    Failure.record(key="second", kind="location", queue="q", reason="", body=b"")

    assert (Failure.drop_many([id]), Failure.total()) == ([], 1)


def test_every_numbered_table_has_such_ids_except_the_owners_whose_id_is_never_shown():
    keys = [model._meta.primary_key for model in MODELS]
    numbered = [key for key in keys if isinstance(key, peewee.AutoField)]
    assert [key.model for key in numbered if not isinstance(key, Serial)] == [Owner]
