"""A made-up past for the sample bundles, so that the site has plots and trends to show."""

from datetime import timedelta

from ...clock import now
from ...models.bundles.bundle import LISTED, Bundle
from ...models.bundles.scores import ScorePoint, rescore
from ...models.rows import insert_rows, tuples
from ...settings import get_settings

WEEKS = 26


def invent_history() -> None:
    bundles = tuples(Bundle.select(Bundle.id, Bundle.score, Bundle.stars).where(Bundle.status.in_(LISTED)))
    points = []
    for id, score_now, stars_now in bundles:
        direction = 1 if score_now >= 50 else -1
        for week in range(1, WEEKS):
            day = (now() - timedelta(weeks=week)).date().isoformat()
            score = score_now - direction * (week // 7 * 4 + week % 7 // 4)
            stars = round(stars_now * (1 - direction * week / 100))
            points.append({"bundle": id, "day": day, "score": score, "stars": stars})
    insert_rows(ScorePoint, points)
    rescore([id for id, *_ in bundles], get_settings().weights)
