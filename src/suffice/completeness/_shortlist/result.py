"""What `shortlist` returns."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import polars as pl

from suffice._base._files import PathLike
from suffice._base._findings import Finding
from suffice._base._format import percent, pluralize
from suffice._core._figures import Conclusion, Detection, Estimated, Exact
from suffice._core._result import Result
from suffice.tables._passthrough import Passthrough


@dataclass(frozen=True, slots=True)
class ListSize:
    """The list that another rate would have given."""

    fdr: Exact[float]
    listed: Conclusion[int]


@dataclass(frozen=True, kw_only=True, repr=False)
class ShortlistResult(Result):
    """The rows of a batch that can be listed as hits at a false discovery rate."""

    kind: ClassVar[str] = "shortlist"
    _aggregates = ("assumptions", "curve", "labelled_dropped")

    listed: Conclusion[int]
    fdr: Exact[float]
    hit: Exact[Any]
    guarantee: Conclusion[str]
    assumptions: Exact[tuple[str, ...]]
    shifted: Detection[bool]
    ranked_by: Conclusion[str]
    labelled_rows: Exact[int]
    labelled_hits: Exact[int]
    labelled_dropped: Exact[Mapping[str, int]]
    """The rows of the labelled table that were left out, by reason."""
    fdr_needed: Estimated[float | None]
    """For an empty list: the lowest rate that would list anything."""
    labels_needed: Estimated[int | None]
    """For an empty list, where the labels are too few to show what the best rows promise: at least how many in all."""
    curve: tuple[ListSize, ...]

    @property
    def table(self) -> pl.DataFrame:
        """The batch in order, with `selected`, `rank` (1 is the most likely hit) and `p_value`."""
        return self._table("shortlist")

    def _verdict(self) -> str:
        if not self.used:
            return "The batch has no rows, so there is nothing to list."
        if self.listed:
            codes = {finding.code for finding in self.findings}
            standing = "though this one list may have more"
            if self.shifted:
                standing = "but the batch differs from the labelled rows, so that may not hold"
            elif codes & {"same-rows", "repeated-rows"}:
                standing = "but the rows are not independent, so that may not hold"
            return (
                f"Listed {self.listed:,} of {pluralize(self.used, 'candidate')}: on average, at most "
                f"{percent(self.fdr)} of such a list are not hits, {standing}."
            )
        cause = "the evidence does not pick out the hits well enough"
        if self.labels_needed:
            cause = f"{pluralize(self.labelled_rows, 'labelled row')} cannot support the best of them"
        return f"None of {pluralize(self.used, 'candidate')} can be listed at a rate of {percent(self.fdr)}: {cause}."

    def _next_steps(self) -> Iterator[str]:
        if self.listed:
            yield "-o FILE writes the batch with selected, rank and p_value. The rate is that of the whole list."
            return
        if self.labels_needed:
            yield f"Label more candidates at random: at least {self.labels_needed:,} in all."
        elif self.used:
            yield "Add evidence that separates the hits, or find them by measuring in rounds with `suffice campaign`."
        if self.fdr_needed:
            yield (
                f"--fdr {self.fdr_needed:g} is the lowest rate that lists any. A rate that is picked after seeing "
                "the result is a guide, not a guarantee."
            )

    def _save(self, path: PathLike, raw: bool) -> list[Finding]:
        assert isinstance(self._tables, Passthrough)
        return self._tables.save(path, raw)
