import pytest

from bundlehub.models.leases import Lease

pytestmark = pytest.mark.usefixtures("database")


def test_only_its_holder_extends_or_releases_a_lease():
    assert Lease.take("job", 60, "first") and Lease.take("job", 60, "first")
    assert not Lease.take("job", 60, "second") and not Lease.take("job", 60)
    Lease.release("job", "second")
    assert Lease.is_held("job")
    Lease.release("job", "first")
    assert Lease.take("job", 60, "second")


def test_a_lease_without_a_holder_is_taken_once():
    assert [Lease.take("timer", 60), Lease.take("timer", 60)] == [True, False]


def test_a_holder_that_let_its_lease_run_out_stays_on_record_until_another_takes_it():
    Lease.take("job", -1, "dead")
    Lease.take("timer", -1)
    Lease.forget_ended()
    assert [(lease.holder, lease.has_ended) for lease in Lease.select()] == [("dead", True)]
    assert Lease.take("job", 60, "next") and Lease.get().holder == "next"
