"""Recognising the labelled rows when they come back as new ones, from hashes of their evidence."""

import math
from typing import Annotated, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import Field
from scipy import special

from suffice._base._findings import Finding
from suffice._base._format import percent
from suffice._core._stored import Stored
from suffice.stats._arrays import Integers
from suffice.stats._random import splitmix64, text_positions

_MOST_MARKS = 256
_LEVEL = 1e-3
_SHARE_THAT_MATTERS = 0.05
_BITS = 40
_SUMMED = 2**24


def cell_hashes(values: pl.Series) -> NDArray[np.uint64]:
    """Stable between releases, and for a number in single or double precision."""
    if values.dtype == pl.String:
        distinct = values.drop_nulls().unique()
        hashes = pl.Series(text_positions(distinct.to_list()))
        return values.replace_strict(distinct, hashes, default=1, return_dtype=pl.UInt64).to_numpy()
    with np.errstate(over="ignore"):
        numbers = values.to_numpy().astype(np.float32) + np.float32(0)
    return np.where(np.isnan(numbers), 1, numbers.view(np.uint32)).astype(np.uint64)


def row_hashes(evidence: pl.DataFrame) -> Integers:
    combined = np.zeros(evidence.height, dtype=np.uint64)
    for values in evidence:
        combined = (combined ^ (combined >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9) + cell_hashes(values)
    return np.asarray(splitmix64(combined, 0) * 2**_BITS, dtype=np.int64)


class Fingerprint(Stored):
    rows: int = Field(gt=0)
    marks: tuple[Annotated[int, Field(ge=0, lt=2**_BITS)], ...]
    """The lowest hashes of the labelled rows that no other labelled row equals, in order."""
    recurrence: float = Field(ge=0)
    """An upper limit on the chance that a new row equals a given one of those."""
    table_rows: int
    checksum: int | None
    """Of the whole table, in any order. None if another sample could well have the same."""

    @classmethod
    def of(cls, labelled: pl.DataFrame, others: pl.DataFrame) -> Self:
        hashes = row_hashes(labelled)
        distinct, counts = np.unique(hashes, return_counts=True)
        singles = distinct[counts == 1]
        # Good-Turing: what was seen once has the chance 2 * N2 / (N1 * n).
        doubles = float(special.gammaincinv(np.count_nonzero(counts == 2) + 1, 1 - _LEVEL))
        whole = np.concatenate([hashes, row_hashes(others)])
        sizes = np.unique(whole, return_counts=True)[1]
        log_chance = math.lgamma(len(whole) + 1) + np.sum(
            sizes * np.log(sizes / len(whole)) - special.gammaln(sizes + 1)
        )
        return cls(
            rows=len(hashes),
            marks=tuple(singles[:_MOST_MARKS].tolist()),
            recurrence=2 * doubles / (max(len(singles), 1) * len(hashes)),
            table_rows=len(whole),
            checksum=int(np.sum(whole % _SUMMED)) if log_chance < math.log(_LEVEL) else None,
        )

    @property
    def most_rows(self) -> float:
        """In a larger table, the labelled rows are too few to matter."""
        return max(self.rows / _SHARE_THAT_MATTERS, self.table_rows)

    def count(self, evidence: pl.DataFrame, weights: Integers) -> Integers:
        """These rows' part of the checksum, then how often each mark occurs. Batches add up."""
        hashes, marks = row_hashes(evidence), np.array([*self.marks, 2**_BITS])
        places = np.searchsorted(marks, hashes)
        found = np.bincount(places, weights * (marks[places] == hashes), len(marks))[:-1]
        return np.append((hashes % _SUMMED) @ weights, found.astype(np.int64))

    def findings(self, counts: Integers, rows: int) -> list[Finding]:
        if not 0 < rows <= self.most_rows:
            return []
        if rows == self.table_rows and counts[0] == self.checksum:
            share = self.rows / rows
        else:
            found, chance = np.count_nonzero(counts[1:]), -math.expm1(-self.recurrence * rows)
            if not found or special.bdtrc(found - 1, len(self.marks), chance) > _LEVEL:
                return []
            share = min(1.0, (found / len(self.marks) - chance) / (1 - chance) * self.rows / rows)
        message = (
            f"About {percent(share)} of these rows are among the labelled ones. The rule was learned from those, so "
            "its errors on them look rarer than they are, and the guarantee is about new candidates. Leave them out."
        )
        return [Finding("same-rows", message, "warning", {"share": share})] if share >= _SHARE_THAT_MATTERS else []
