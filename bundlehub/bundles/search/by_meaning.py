"""Compares a query's vector with those of the bundles."""

import threading

import numpy

from ...models.bundles.embeddings import Embedding
from .candidates import Candidates
from .model import Model


class MeaningMatches:
    """The cosine between a query and each candidate that has a vector of this model."""

    def __init__(self, query: str, model: Model, candidates: Candidates) -> None:
        ids, self._rows, self._matrix = _vectors.of(model.key)
        # With `@`, numpy would start a thread on every core, and these keep spinning after the product.
        cosines = numpy.einsum("ij,j", self._matrix, model.embed({query: 1})) if self._rows else []
        #: From 0 to 1 for each candidate, or NaN for one that has no vector.
        self.cosines = candidates.given(ids, cosines).clip(0)

    def between(self, one: int, other: int) -> float:
        """The cosine between two bundles, or 0 if either has no vector."""
        if one not in self._rows or other not in self._rows:
            return 0
        return float(self._matrix[self._rows[one]] @ self._matrix[self._rows[other]])


class _Vectors:
    """Every stored vector as one matrix, which is read again when the table has changed."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._state: object = None

    def of(self, model_key: str) -> tuple[numpy.ndarray, dict[int, int], numpy.ndarray]:
        """The bundle's id for each row, the row for each id, and the matrix."""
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
