import pytest

from bundlehub import find_alternatives
from tests.support.repos import days_ago
from tests.support.search import index

PAGINATION = {"description": "Splits lists into pages", "keywords": ["pagination"]}


def alternatives(reference="old/pagination-bundle", **options):
    return [each.name for each in find_alternatives(reference, **options)]


@pytest.fixture
def dead():
    return index("old/PaginationBundle", archived=True, composer_name="old/pagination-bundle", **PAGINATION)


def test_they_do_the_same_job_are_maintained_and_declare_the_version(database, dead):
    index("new/PaginationBundle", symfony=" 7.4 ", **PAGINATION)
    index("lts/LtsPaginationBundle", symfony=" 6.4 7.4 ", stars=900, **PAGINATION)
    index("gone/PaginationBundle", symfony=" 7.4 ", archived=True, **PAGINATION)
    index("idle/PaginationBundle", symfony=" 3.4 ", last_commit_at=days_ago(2000), **PAGINATION)
    index("acme/MenuBundle", symfony=" 7.4 ", description="Menus for pages")
    assert alternatives(symfony="7.4") == ["lts/LtsPaginationBundle", "new/PaginationBundle"]
    assert alternatives(symfony="6.4") == ["lts/LtsPaginationBundle"]
    assert alternatives(symfony="3.4") == alternatives("unknown/package") == []


def test_there_are_at_most_three_and_none_is_private_for_a_visitor(dead):
    index("secret/PaginationBundle", symfony=" 7.4 ", stars=900, public=False, **PAGINATION)
    for owner in ("a", "b", "c"):
        index(f"{owner}/PaginationBundle", symfony=" 7.4 ", **PAGINATION)
    assert alternatives(symfony="7.4") == [f"{owner}/PaginationBundle" for owner in ("secret", "a", "b")]
    assert alternatives(symfony="7.4", public_only=True) == [f"{owner}/PaginationBundle" for owner in "abc"]


def test_a_shared_vendor_is_no_likeness():
    index("sonata-project/SonataCoreBundle", archived=True, keywords=["sonata"])
    index("sonata-project/SonataSeoBundle", symfony=" 7.4 ", keywords=["sonata"])
    assert alternatives("sonata-project/SonataCoreBundle", symfony="7.4") == []


def test_the_replacement_that_the_author_names_counts_whatever_its_words():
    index("old/MailBundle", archived=True, replacement="new/postman")
    index("new/Postman", symfony=" 7.4 ", composer_name="new/postman", public=False)
    assert alternatives("old/MailBundle", symfony="7.4") == ["new/Postman"]
    assert alternatives("old/MailBundle", symfony="6.4") == []
    assert alternatives("old/MailBundle", symfony="7.4", public_only=True) == []
