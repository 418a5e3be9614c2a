from werkzeug.wrappers import Response

from bundlehub.upgrade import ApplicationFiles
from tests.support.company import BOTH, OLD


def waves(plan):
    return [([each.package for each in wave.releases], wave.frees) for wave in plan.waves]


def states(plan):
    return [each.state for each in plan.applications]


def test_a_package_is_released_after_what_stands_behind_it(company):
    plan = company.of_four_applications().plan()
    assert waves(plan) == [
        (["acme/core-bundle", "acme/money"], ["acme/till"]),
        (["acme/auth-bundle"], ["acme/shop"]),
    ]
    assert states(plan) == ["today", "after wave 1", "after wave 2", "blocked"]
    assert plan.applications[2].blocked_by == ["acme/auth-bundle"]
    assert [(each.after, each.needed_by) for each in plan.releases] == [
        ([], ["acme/shop"]),
        ([], ["acme/till", "acme/legacy"]),
        (["acme/core-bundle"], ["acme/shop"]),
    ]


def test_a_package_that_only_waits_for_another_needs_no_release_unless_it_pins_it(company):
    company.package("acme/core", OLD)
    company.package("acme/loose", BOTH, "acme/core")
    company.package("acme/pinned", BOTH, "acme/core 1.0.0")
    company.package("acme/top", OLD, "acme/loose")
    for name in ("loose", "pinned", "top"):
        company.application(name, f"acme/{name}")
    assert waves(company.plan()) == [
        (["acme/core"], ["loose"]),
        (["acme/pinned", "acme/top"], ["pinned", "top"]),
    ]


def test_a_circle_is_named_and_released_as_one(company):
    company.package("acme/core", OLD)
    company.package("acme/a", OLD, "acme/b", "acme/core")
    company.package("acme/b", OLD, "acme/a")
    company.application("shop", "acme/b")
    plan = company.plan()
    assert waves(plan) == [(["acme/core"], []), (["acme/a", "acme/b"], ["shop"])]
    assert [each.circle for each in plan.releases] == [[], ["acme/a", "acme/b"], ["acme/a", "acme/b"]]
    assert "in a circle, so release it as one with acme/b" in plan.markdown()


def test_our_package_is_released_when_its_constraint_blocks_someone_elses(company):
    company.package("other/lib", BOTH)
    company.package("other/lib", BOTH, version="2.0.0")
    company.package("other/bundle", OLD, "other/lib")
    company.package("other/bundle", BOTH, "other/lib ^2.0", version="1.1.0")
    company.package("acme/core", BOTH, "other/lib")
    company.application("shop", "other/bundle", "acme/core")
    plan = company.plan()
    assert (waves(plan), plan.blockers) == ([(["acme/core"], ["shop"])], [])


def test_of_two_releases_that_would_each_do_the_one_that_is_needed_anyway_is_taken(company):
    company.package("acme/z-core", OLD)
    company.package("acme/old-core", OLD)
    company.package("other/bridge", BOTH, "acme/old-core")
    company.package("other/bridge", BOTH, "acme/z-core", version="1.1.0")
    company.application("shop", "other/bridge")
    company.application("blog", "acme/z-core")
    assert waves(company.plan()) == [(["acme/z-core"], ["shop", "blog"])]


def test_other_peoples_blockers_are_found_behind_ours_and_ranked(company):
    company.package("other/z-common", OLD, abandoned="other/new")
    company.package("other/rare", OLD)
    company.package("acme/core", OLD, "other/z-common")
    company.application("shop", "acme/core")
    company.application("blog", "other/z-common", "other/rare")
    plan = company.plan()
    assert [(each.package, each.holds_up, each.replacement) for each in plan.blockers] == [
        ("other/z-common", ["shop", "blog"], "other/new"),
        ("other/rare", ["blog"], None),
    ]
    assert (waves(plan), plan.releases[0].blockers) == ([(["acme/core"], [])], ["other/z-common"])


def test_no_wave_frees_an_application_with_a_release_that_composer_refuses(company):
    company.package("other/lib", BOTH)
    company.package("acme/core", OLD, "other/lib")
    company.repository.advise("other/lib", "PKSA-1", "*")
    company.application("shop", "acme/core")
    plan = company.plan()
    assert (waves(plan), states(plan)) == ([(["acme/core"], [])], ["blocked"])
    assert plan.blockers[0].reason == "Composer refuses the releases that fit, for PKSA-1"


def test_a_php_that_is_too_old_is_the_only_blocker(company):
    plan = company.of_four_applications().plan(php="8.1")
    assert ([each.package for each in plan.blockers], plan.releases) == (["php"], [])


def test_development_packages_need_no_release_without_dev(company):
    company.package("acme/core", OLD)
    company.package("acme/fixtures", OLD)
    company.application("shop", "acme/core", dev=["acme/fixtures"])
    assert waves(company.plan()) == [(["acme/core", "acme/fixtures"], ["shop"])]
    assert waves(company.plan(dev=False)) == [(["acme/core"], ["shop"])]


def test_what_cannot_be_read_is_unknown_for_its_own_users_only(company, monkeypatch):
    company.package("acme/core", OLD)
    company.package("acme/hidden", OLD)
    company.application("shop", "acme/core", "acme/hidden")
    company.application("blog", "acme/core")
    company.files.append(ApplicationFiles("broken", b"{", None))
    answer = company.repository.answer
    monkeypatch.setattr(
        company.repository,
        "answer",
        lambda request: Response(status=500) if "hidden" in request.path else answer(request),
    )
    plan = company.plan()
    assert states(plan) == ["unknown", "after wave 1", "unknown"]
    assert waves(plan) == [(["acme/core"], ["blog"])]
    assert plan.failures(["unknown"]) == ["shop", "broken"]


def test_a_file_is_downloaded_once_for_all_applications(company):
    company.of_four_applications().plan()
    paths = [request.path for request in company.repository.requests if "/p2/" in request.path]
    assert len(paths) == len(set(paths)) > 4
