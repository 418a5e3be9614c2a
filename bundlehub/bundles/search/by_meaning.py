"""Gives each bundle a vector of what it says about itself, and compares a query's vector with those."""

import hashlib
import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING

from ...models.bundles.bundle import Bundle
from ...models.bundles.embeddings import Embedding
from .model import Model
from .passages import passages_of

if TYPE_CHECKING:
    from numpy import ndarray

SCALE = 127  # Each number of a stored vector is one signed byte.


def embedding_of(bundle: Bundle, model: Model) -> Embedding:
    """The row that the bundle should have. The model runs only if the stored one is of another text."""
    passages = passages_of(bundle)
    digest = hashlib.blake2b(ascii((bundle.id, model.key, passages)).encode(), digest_size=4).digest()
    row = Embedding(bundle=bundle.id, model=model.key, digest=int.from_bytes(digest), indexed=bundle.indexed)
    stored = Embedding.get_or_none(Embedding.bundle == bundle.id, Embedding.digest == row.digest)
    if stored:
        row.vector = bytes(stored.vector)
    else:
        vector = model.embed(passages)
        row.vector = (vector * (SCALE / abs(vector).max())).round().astype("int8").tobytes()
    return row


class MeaningMatches:
    """The cosine between a query and each bundle that has a vector of this model."""

    def __init__(self, query: str, model: Model) -> None:
        import numpy

        self._ids, self._rows, self._matrix = _vectors.of(model.key)
        vector = model.embed({query: 1})
        # With `@`, numpy would start a thread on every core, and these keep spinning after the product.
        self._cosines = numpy.einsum("ij,j", self._matrix, vector) if self._rows else self._matrix.ravel()

    def at_least(self, cosine: float) -> set[int]:
        return set(self._ids[self._cosines >= cosine].tolist())

    def between(self, one: int, other: int) -> float | None:
        """The cosine between two bundles, or None if either has no vector."""
        if one not in self._rows or other not in self._rows:
            return None
        return float(self._matrix[self._rows[one]] @ self._matrix[self._rows[other]])

    def blend(self, ids: Sequence[int], relevances: Sequence[float], share: float) -> list[float]:
        """Give this share of each bundle's relevance to its cosine, if it has a vector."""
        import numpy

        if not self._rows:
            return list(relevances)
        wanted, given = numpy.array(ids, int), numpy.array(relevances, float)
        rows = self._ids.searchsorted(wanted).clip(max=len(self._ids) - 1)
        cosines = numpy.where(self._ids[rows] == wanted, self._cosines[rows].clip(0), given)
        return list((given + share * (cosines - given)).tolist())


class _Vectors:
    """Every stored vector as one matrix, which is read again when the table has changed."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._state: object = None

    def of(self, model_key: str) -> tuple["ndarray", dict[int, int], "ndarray"]:
        """The bundle's id for each row, in ascending order, the row for each id, and the matrix."""
        import numpy

        state = model_key, Embedding.checksum(model_key)
        with self._lock:
            if state != self._state:
                vectors = Embedding.vectors(model_key)
                matrix = numpy.frombuffer(b"".join(vectors.values()), "int8").astype("float32")
                matrix = matrix.reshape(len(vectors), -1) if vectors else matrix.reshape(0, 0)
                matrix /= numpy.sqrt(numpy.einsum("ij,ij->i", matrix, matrix))[:, None]
                rows = {id: row for row, id in enumerate(vectors)}
                self._state, self._table = state, (numpy.array(list(rows), int), rows, matrix)
            return self._table


_vectors = _Vectors()
