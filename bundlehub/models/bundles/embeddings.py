"""Each bundle's vector, for search by meaning."""

from collections.abc import Collection

import peewee

from ..database import Model
from ..fetching import fetch
from ..fields import Bytes, Text
from ..rows import upsert_rows
from .bundle import LISTED, Bundle


class Embedding(Model):
    bundle = peewee.ForeignKeyField(Bundle, primary_key=True, on_delete="CASCADE")
    bundle_id: int
    model = Text()  # A digest of the model's weights.
    digest = peewee.BigIntegerField()  # Of the bundle's id, the model and the text that was embedded.
    indexed = Text(null=True)  # The bundle's `indexed` at that time, which changes with its description.
    vector = Bytes()

    class Meta:
        indexes = ((("model", "digest"), False),)  # For the checksum, which every search asks for.

    def store(self) -> None:
        values = {name: getattr(self, name) for name in ("model", "digest", "indexed", "vector")}
        upsert_rows(Embedding, [{"bundle": self.bundle_id, **values}])

    @classmethod
    def checksum(cls, model: str) -> int:
        """Changes whenever one of this model's vectors is added, replaced or deleted."""
        return int(fetch(cls.select(peewee.fn.sum(cls.digest)).where(cls.model == model))[0][0] or 0)

    @classmethod
    def vectors(cls, model: str, ids: Collection[int] | None = None) -> dict[int, bytes]:
        query = cls.select(cls.bundle, cls.vector).where(cls.model == model).order_by(cls.bundle)
        return dict(fetch(query if ids is None else query.where(cls.bundle.in_(list(ids)))))

    @classmethod
    def outdated(cls, model: str) -> list[int]:
        """The listed bundles that have no vector of this model, or one of an older text. Best first."""
        fits = (cls.bundle == Bundle.id) & (cls.model == model) & (cls.indexed == Bundle.indexed)
        query = Bundle.select(Bundle.id).join(cls, peewee.JOIN.LEFT_OUTER, on=fits)
        query = query.where(Bundle.status.in_(LISTED), Bundle.indexed.is_null(False), cls.bundle.is_null())
        return [id for (id,) in fetch(query.order_by(Bundle.score.desc(), Bundle.id))]
