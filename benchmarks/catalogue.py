"""`python -m benchmarks.catalogue 2000` fills the configured database, the same way every time."""

import random
import sys
from datetime import timedelta
from itertools import accumulate, product

from peewee import chunked

from bundlehub.clock import now
from bundlehub.composer.symfony import released
from bundlehub.models.bundles import identity
from bundlehub.models.bundles.bundle import Bundle
from bundlehub.models.bundles.git_data import Readme, StoredOutline
from bundlehub.models.bundles.references import github_reference
from bundlehub.models.bundles.scores import score_bundles
from bundlehub.models.database import transaction
from bundlehub.models.rows import assign, insert_rows
from bundlehub.settings import get_settings

# What almost every README says, commonest first.
EVERYDAY = """the bundle to symfony a and in you for php use composer config is this require your
configuration of install with class service license app can documentation new file add default controller"""
SUBJECTS = """doctrine api admin user form twig security cache image mail translation menu pdf search upload
payment oauth queue log redis rest media editor paginator captcha sitemap seo export workflow calendar"""
_SYLLABLES = [consonant + vowel for consonant in "bcdfglmnprstv" for vowel in "aeiou"]
_INVENTED = ["".join(parts) for parts in product(_SYLLABLES, repeat=3)]
WORDS = [*EVERYDAY.split(), *SUBJECTS.split(), *random.Random(0).sample(_INVENTED, 50_000)]
_ZIPF = list(accumulate(1 / (rank + 2) for rank in range(len(WORDS))))


def fill(count: int) -> None:
    """Add `count` scored and indexed bundles, with their texts but with no commits or tags."""
    for numbers in chunked(range(count), 200):
        references = [github_reference(_name(number), get_settings()) for number in numbers]
        with transaction():
            ids = identity.register(references, "benchmark").ids
            by_id = {bundle.id: bundle for bundle in Bundle.select().where(Bundle.id.in_(list(ids.values())))}
            bundles = [by_id[ids[reference.key]] for reference in references]
            insert_rows(Readme, [_invent(bundle) for bundle in bundles])
            insert_rows(StoredOutline, [_invent_outline(bundle) for bundle in bundles])
            score_bundles(bundles, get_settings().weights)


def _name(number: int) -> str:
    chance = random.Random(number)
    subject, brand = chance.choice(SUBJECTS.split()), _INVENTED[number * 7919 % len(_INVENTED)]
    return f"{WORDS[100 + number % 8000]}/{brand.title()}{subject.title()}Bundle"


def _invent(bundle: Bundle) -> dict[str, object]:
    """Give the bundle its facts, and return its README's row."""
    chance = random.Random(bundle.name)

    # A median of 3 kB, a mean of 5 kB, and a few of over 50 kB.
    readme = f"# {bundle.name}\n\n{_prose(chance, int(chance.lognormvariate(6.1, 1)))}\n".encode()
    active = now() - timedelta(days=chance.expovariate(1 / 1000))
    description = f"A Symfony bundle for {_prose(chance, 8)}"
    assign(
        bundle,
        public=True,
        stars=int(chance.paretovariate(0.8)) % 10_000,
        forks=chance.randrange(20),
        archived=chance.random() < 0.15,
        composer_name=bundle.name.lower().replace("bundle", "-bundle"),
        latest="v1.0.0",
        last_commit_at=active,
        symfony=" ".join(["", *released(active.date())[-6:], ""]),
        github={"description": description, "license": "MIT", "topics": ["symfony", "symfony-bundle"]},
        manifest={"description": description, "keywords": chance.sample(SUBJECTS.split(), 3)},
        traits={"readme_bytes": len(readme), "tests": chance.random() < 0.6, "ci": chance.random() < 0.4},
        releases={"stable": 1, "latest_stable": "v1.0.0", "last": "v1.0.0", "last_at": active.isoformat()},
    )
    return {"bundle": bundle.id, "path": "README.md", "data": readme}


def _invent_outline(bundle: Bundle) -> dict[str, object]:
    """As many words as the median outline of the search benchmark's real bundles has."""
    chance = random.Random(f"outline of {bundle.name}")
    lengths = {"files": 100, "options": 25, "docs": 500}
    return {"bundle": bundle.id, **{part: _prose(chance, words) for part, words in lengths.items()}}


def _prose(chance: random.Random, words: int) -> str:
    return " ".join(chance.choices(WORDS, cum_weights=_ZIPF, k=words))


if __name__ == "__main__":
    fill(int(sys.argv[1]))
