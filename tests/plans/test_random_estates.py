from bundlehub.settings import get_settings
from tests.plans.estates import disagreements
from tests.support.composer import needs_composer
from tests.support.composer_repository import ComposerRepository
from tests.support.http import serve


@needs_composer
def test_each_wave_frees_exactly_the_promised_applications_and_no_release_is_needless(configure, tmp_path):
    repository = ComposerRepository()
    with serve(repository) as url:
        configure(packagist_url=url)
        results = [disagreements(seed, repository, get_settings(), tmp_path / "app") for seed in range(3)]
    assert [fault for _, faults in results for fault in faults] == []
    states = {application.state for plan, _ in results for application in plan.applications}
    assert states >= {"today", "after wave 1", "after wave 2", "blocked"}
