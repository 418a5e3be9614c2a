"""The bundles that a search may find. Whatever it knows of them is kept in arrays with one row for each."""

from collections.abc import Sequence

import numpy
from numpy.typing import ArrayLike


class Candidates:
    def __init__(self, ids: Sequence[int]) -> None:
        self.ids = numpy.sort(numpy.array(ids, int))

    def __len__(self) -> int:
        return len(self.ids)

    def among(self, ids: ArrayLike) -> numpy.ndarray:
        """Whether each candidate has one of these ids."""
        return numpy.isin(self.ids, numpy.asarray(ids, int))

    def given(self, ids: ArrayLike, values: ArrayLike) -> numpy.ndarray:
        """For each candidate, the value that goes with its id, or NaN if its id is not one of these."""
        _, ours, theirs = numpy.intersect1d(self.ids, ids, assume_unique=True, return_indices=True)
        result = numpy.full(len(self), numpy.nan)
        result[ours] = numpy.asarray(values)[theirs]
        return result
