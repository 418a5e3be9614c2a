from bundlehub.settings import get_settings
from tests.plans.universes import disagreements
from tests.support.composer import needs_composer
from tests.support.composer_repository import ComposerRepository
from tests.support.http import serve


@needs_composer
def test_composer_agrees_on_whether_there_is_a_solution(configure, tmp_path):
    repository = ComposerRepository()
    with serve(repository) as url:
        configure(packagist_url=url)
        results = [disagreements(seed, repository, get_settings(), tmp_path / "app") for seed in range(15)]
    assert [fault for _, faults in results for fault in faults] == []
    assert {complete for complete, _ in results} == {True, False}
