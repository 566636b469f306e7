"""What `overlap` returns."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import polars as pl

from suffice._core._figures import Estimated, Exact, Ranked
from suffice._core._result import Interval, Result


@dataclass(frozen=True, slots=True, kw_only=True)
class ModelOverlap:
    model: Exact[str]
    all: Interval
    clean: Interval
    overlapping: Interval
    inflation: Interval
    """How much better the score on all items is than that on clean ones."""
    rank: Estimated[int]
    clean_rank: Estimated[int | None]


@dataclass(frozen=True, slots=True, kw_only=True)
class Ranking:
    """The order on clean items against that on all."""

    changes: Estimated[bool]
    leader_changes: Estimated[bool]
    reversed_pairs: Estimated[int]
    settled_reversals: Estimated[int]
    """Reversed pairs whose order on clean items is beyond chance, allowing for the number of pairs."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Scanned:
    files: Exact[int]
    documents: Exact[int]
    words: Exact[int]
    characters: Exact[int]


@dataclass(frozen=True, kw_only=True, repr=False)
class OverlapResult(Result):
    """Which test items occur in a corpus, and what that does to models' scores."""

    kind: ClassVar[str] = "overlap"
    _aggregates = ("models",)

    items: Exact[int]
    overlapping: Exact[int]
    overlapping_fraction: Exact[float]
    clean: Exact[int]
    boilerplate_only: Exact[int]
    """Clean items that match the corpus only in n-grams that many items share."""
    corpus: Scanned
    models: Ranked[tuple[ModelOverlap, ...]] = ()
    favoured: Estimated[int | None] = None
    """How many models do better on overlapping items beyond chance, allowing for the number of models."""
    ranking: Ranking | None = None

    def _next_steps(self) -> Iterator[str]:
        if self.overlapping:
            yield "Read the matches (-o writes them all): quotations and stock phrases match too."
            if self.models:
                yield "Report the clean scores beside the full ones."
            else:
                yield "Give --models or --results to score the clean items."
        yield "Training on the test task needs no overlap: `suffice adjust` checks for that."

    @property
    def table(self) -> pl.DataFrame:
        """Each item's overlap."""
        return self._table("items")
