import pytest

from bundlehub.models.bundles.words import split_version


@pytest.mark.parametrize(
    ("query", "words", "version"),
    [
        ("pdf symfony 8.1", "pdf", "8.1"),
        ("pdf 7.4", "pdf", "7.4"),
        ("v7.4.2, pdf", "pdf", "7.4"),
        ("pdf (Symfony ^5.4)", "pdf", "5.4"),
        ("Symfony7 pdf", "pdf", "7.4"),
        ("pdf sf 6.x", "pdf", "6.4"),
        ("symfony 2.0 oauth", "oauth", "2.0"),
        ("pdf for Symfony 7.4.", "pdf for", "7.4"),
        ("symfony version 5.3; pdf", "pdf", "5.3"),
        ("pdf php version 8.1", "pdf", None),
        ("pdf php 8.1", "pdf", None),
        ("php 8.2 symfony 6.4+ pdf", "pdf", "6.4"),
    ],
)
def test_a_symfony_version_is_taken_from_the_words(query, words, version):
    assert split_version(query) == (words, version)


@pytest.mark.parametrize(
    "query",
    ["oauth 2.0", "bootstrap 5.3", "ckeditor 5", "pdf 7", "symfony 7.9", "acme/v7.4", "base64", "x 12.4"],
)
def test_other_numbers_stay_words(query):
    assert split_version(query) == (query, None)
