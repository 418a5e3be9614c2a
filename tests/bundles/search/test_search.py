from datetime import UTC, datetime

import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from bundlehub import find_bundles
from bundlehub.models.bundles import identity
from bundlehub.models.bundles.bundle import Bundle
from bundlehub.models.bundles.fetched import Outline
from bundlehub.models.bundles.scores import rescore
from bundlehub.models.bundles.search import MAIN_WORDS, README_BYTES
from bundlehub.models.bundles.words import split_version
from bundlehub.models.database import engine, transaction
from bundlehub.models.rows import save_all
from bundlehub.settings import get_settings
from tests.support.search import index, names
from tests.support.servers import embedded_only

pytestmark = pytest.mark.usefixtures("database")


def indexed_ids():
    return [id for (id,) in engine().execute_sql("SELECT rowid FROM bundlehub_search")]


def test_every_spelling_of_a_name_finds_it():
    index("KnpLabs/KnpMenuBundle", composer_name="knplabs/knp-menu-bundle")
    index("hwi/HWIOAuthBundle")
    index("lexik/LexikJWTAuthenticationBundle")
    spellings = ["menu", "MENUS", "knpmenubundle", "KnpLabs/KnpMenuBundle", "knp-menu-bundle", "knp menu"]
    spellings += ["knplabs/knp-menu-bundle", "MenuBundle", "https://github.com/KnpLabs/KnpMenuBundle.git"]
    spellings += ["https://packagist.org/packages/knplabs/knp-menu-bundle#v3.4.0"]
    for words in (*spellings, "a menu bundle for Symfony"):
        assert names(words) == ["KnpLabs/KnpMenuBundle"], words
    assert names("oauth") == names("hwi") == ["hwi/HWIOAuthBundle"]
    assert names("jwt auth")[0] == "lexik/LexikJWTAuthenticationBundle"


def test_any_of_the_words_will_do_and_rare_ones_count_for_more():
    index("acme/ImagineBundle", description="Thumbnails of images")
    index("acme/MakerBundle", description="Generates code", stars=500)
    index("acme/DocBundle", description="Generates documentation", stars=100)
    index("acme/QueueBundle", "It can generate a report.")
    found = ["acme/ImagineBundle", "acme/MakerBundle", "acme/DocBundle"]
    assert names("generate thumbnails") == names("how do I generate my thumbnails") == found


@embedded_only
def test_a_compound_or_an_agent_noun_finds_its_parts():
    index("acme/RatchetBundle", keywords=["websocket"])
    index("acme/MonologBundle", keywords=["log"])
    assert (names("web socket"), names("logger")) == (["acme/RatchetBundle"], ["acme/MonologBundle"])


def test_plurals_accents_prefixes_and_other_scripts_match():
    index("acme/OneBundle", "Entities, a cookie, boxes, Straße, résumé, Łódź, Платежи, 微信支付接口, データ")
    index("acme/TwoBundle", "Nothing of the kind. https://example.org/cookie")
    for words in ("entity", "cookies", "box", "strasse", "RESUME", "cóokie", "lodz", "платеж", "entit"):
        assert names(words) == ["acme/OneBundle"], words
    assert names("支付") == names("付") == names("微信支付") == names("データ") == ["acme/OneBundle"]
    assert names("付支") == names("co") == []


def test_a_more_prominent_word_ranks_higher():
    index("acme/MentionBundle", "pdf one two")
    index("acme/SubjectBundle", "pdf " * 4 + " ".join(f"word{number} " * 5 for number in range(MAIN_WORDS)))
    index("acme/MainBundle", "pdf " * 2)
    index("acme/DescribedBundle", description="Makes a PDF")
    index("acme/TopicBundle", topics=["pdf"], stars=1)
    index("acme/KeywordBundle", keywords=["pdf"])
    index("acme/PdfBundle")
    order = ["Pdf", "Topic", "Keyword", "Described", "Main", "Subject", "Mention"]
    assert names("pdf") == [f"acme/{each}Bundle" for each in order]


def test_a_feature_is_found_in_the_outline_until_that_changes():
    index("acme/OtherBundle", "Nothing of the kind")
    index("acme/FooBundle", outline=Outline("SoftDeleteListener", "backup_codes", "It makes thumbnails.\0"))
    needs = ("soft delete", "backup codes for my login", "thumbnail")
    assert [names(need) for need in needs] == [["acme/FooBundle"]] * 3
    index("acme/FooBundle")
    assert [names(need) for need in needs] == [[]] * 3


@embedded_only
def test_a_well_kept_bundle_with_the_keyword_stands_above_a_poor_one_with_the_name():
    index("acme/PaginationBundle")
    good = index("acme/KnpBundle", keywords=["pagination"])
    Bundle.update(score=30).execute()
    Bundle.update(score=95).where(Bundle.id == good.id).execute()
    assert names("pagination") == ["acme/KnpBundle", "acme/PaginationBundle"]


@embedded_only
def test_no_score_lifts_a_readme_above_a_name_or_description():
    queue = index("acme/QueueBundle", "image " * 9)
    index("acme/FilterBundle", description="Filters images")
    Bundle.update(score=0).execute()
    Bundle.update(score=100).where(Bundle.id == queue.id).execute()
    assert names("image") == ["acme/FilterBundle", "acme/QueueBundle"]


@embedded_only
def test_a_maintained_bundle_stands_above_a_dead_one_unless_that_is_named():
    index("acme/PdfBundle", archived=True, composer_name="acme/pdf-bundle")
    good = index("acme/SnappyBundle", description="Makes a PDF, and replaces acme/PdfBundle")
    Bundle.update(score=50).where(Bundle.id == good.id).execute()
    assert names("pdf") == ["acme/SnappyBundle", "acme/PdfBundle"]
    for words in (
        "acme/PdfBundle",
        "pdfbundle",
        "git.example.org/acme/PdfBundle",
        "packagist.org/packages/acme/pdf-bundle",
    ):
        assert names(words) == ["acme/PdfBundle", "acme/SnappyBundle"], words


@embedded_only
@pytest.mark.parametrize("death", [{"archived": True}, {"last_commit_at": datetime(2015, 1, 1, tzinfo=UTC)}])
def test_a_dead_bundle_yields_to_each_for_the_same_job_but_not_to_one_with_a_word_in_common(death):
    index("acme/PdfReportBundle", **death)
    index("acme/SnappyBundle", description="Prints a report as a PDF")
    index("acme/QueueBundle", "A job may print a report as a PDF. " * 4)
    index("acme/CrashBundle", description="Reports a crash")
    index("acme/ViewerBundle", description="Shows a PDF")
    found = names("pdf report")
    assert found.index("acme/SnappyBundle") == found.index("acme/PdfReportBundle") - 1
    Bundle.update(status="gone").where(Bundle.name == "acme/SnappyBundle").execute()
    assert names("pdf report")[0] == "acme/PdfReportBundle"


def test_private_bundles_have_no_say_in_what_visitors_find():
    index("acme/AppleBundle")
    index("acme/PearBundle")
    before = names("apple pear", public_only=True)
    for number in range(3):
        index(f"secret/Apple{number}Bundle", description="Vault", public=False)
    assert names("apple pear")[0] == "acme/PearBundle"
    assert names("apple pear", public_only=True) == before == ["acme/AppleBundle", "acme/PearBundle"]
    for words in ("vault", "valut", "secret/Apple1Bundle"):
        found = find_bundles(words, public_only=True)
        assert "vault" not in (found.spelling() or "") and all(each.public for each in found)
        assert found.count() == len(list(found))


def test_common_words_alone_list_everything_and_pages_work():
    for stars in (1, 100, 10):
        index(f"acme/Foo{stars}", stars=stars)
    assert names("") == names("Symfony bundle") == names("foo") == ["acme/Foo100", "acme/Foo10", "acme/Foo1"]
    assert find_bundles("foo").count() == 3
    assert [each.name for each in find_bundles("foo")[1:2]] == ["acme/Foo10"]


def test_filters_narrow_the_result():
    index("acme/OldPdfBundle", symfony=" 6.4 17.4 ")
    index("acme/NewPdfBundle", symfony=" 6.4 7.4 ")
    assert names("pdf", symfony="7.4") == names("", symfony="v7.4.1") == ["acme/NewPdfBundle"]


def test_a_symfony_version_among_the_words_is_the_filter():
    index("acme/OldPdfBundle", symfony=" 6.4 ")
    index("acme/NewPdfBundle", symfony=" 7.4 ")
    assert names("pdf symfony 7.4") == names("pdf 7.4") == names("7.4") == ["acme/NewPdfBundle"]
    assert names("pdf 7.4", symfony="6.4") == ["acme/OldPdfBundle"]


def test_words_with_one_stem_match_and_the_typed_one_ranks_first():
    index("acme/OneBundle", "It generates caches of uploads, with authentication and a rating.")
    for words in ("generation", "caching", "uploading", "uploader", "authenticate", "rates"):
        assert names(words) == ["acme/OneBundle"], words
    assert names("general") == names("rats") == []
    index("acme/CustomBundle", stars=5)
    index("acme/CustomerBundle")
    assert names("customer") == ["acme/CustomerBundle", "acme/CustomBundle"]


def test_a_typo_gets_the_spelling_that_most_bundles_have():
    for name in ("MailBundle", "MailQueueBundle", "MainBundle"):
        index(f"acme/{name}")
    for typo in ("maik", "mial", "maiil"):
        assert find_bundles(typo).spelling() == "mail"
    assert find_bundles("mial qeue").spelling() == find_bundles("mail qeue").spelling() == "mail queue"
    assert find_bundles("mail").spelling() is find_bundles("zzzz").spelling() is None


def test_operators_are_plain_text():
    index("acme/PdfBundle", "not near")
    for words in (
        '"pdf',
        "pdf*",
        "-pdf",
        "pdf:*",
        "NOT pdf",
        "NEAR(pdf)",
        "pdf\0",
        "'pdf' & \\",
        "pdf " * 25_000,
    ):
        assert names(words) == ["acme/PdfBundle"], words[:20]
    for words in ("🎉", "\0", "%", "\ud800", "x" * 100_000, " ".join(map(str, range(20_000)))):
        assert names(words) == [] and find_bundles(words).spelling() is None


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text(max_size=30))
def test_any_text_finds_a_bundle_that_has_it(text):
    assume(split_version(f"marker {text}")[1] is None)  # A version would filter.
    index("acme/FooBundle", f"marker {text}")
    assert names(f"marker {text}") == ["acme/FooBundle"]


def test_only_the_start_of_a_huge_readme_counts():
    index("acme/FooBundle", "early " + "".join(map(chr, range(0x4E00, 0x4E00 + README_BYTES // 2))) + " late")
    assert (names("early"), names("late")) == (["acme/FooBundle"], [])


def test_changed_texts_replace_the_old_ones():
    index("acme/FooBundle", "apples")
    bundle = index("acme/FooBundle", "grapes")
    assert (names("apples"), names("grapes")) == ([], ["acme/FooBundle"])
    Bundle.update(github={"description": "Lemons"}).execute()
    rescore([bundle.id], get_settings().weights)
    assert names("lemon grape") == ["acme/FooBundle"]


def test_rescoring_an_unchanged_bundle_leaves_the_index_alone(caplog):
    bundle = index("acme/FooBundle", "apples", description="Half a \ud800 pair", keywords=["fruit"])
    with caplog.at_level("DEBUG", "peewee"):
        rescore([bundle.id], get_settings().weights)
    assert "bundlehub_bundle" in caplog.text
    assert "bundlehub_search" not in caplog.text and "bundlehub_readme" not in caplog.text


def test_removed_rejected_and_merged_bundles_leave_the_index():
    kept, removed, rejected, merged = (index(f"acme/Foo{number}") for number in range(4))
    identity.remove(removed)
    with transaction():
        rejected.judge("an application")
        save_all([rejected])
        identity._absorb(kept, merged)
    assert indexed_ids() == [kept.id]
    index("acme/Foo1")
    index("acme/Foo2")
    assert names("foo") == ["acme/Foo0", "acme/Foo1", "acme/Foo2"]
