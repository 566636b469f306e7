"""`--by`: a column of groups, which is loaded as one more discrete input."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from suffice._base._errors import InputError
from suffice._base._format import quoted
from suffice.completeness._candidates import CandidateColumns, Candidates, load_candidates
from suffice.completeness._labelled import LabelledData
from suffice.completeness._rules.base import Value
from suffice.tables._open import reading_errors
from suffice.tables._table import Table

_MOST_GROUPS = 1000


@dataclass(frozen=True)
class Grouping:
    position: int
    """Among the inputs."""
    is_evidence: bool
    """Whether --evidence names it too, so that the score may read it."""

    def evidence_among(self, positions: Sequence[int]) -> tuple[int, ...]:
        return tuple(position for position in positions if self.is_evidence or position != self.position)

    def values(self, rows: LabelledData) -> pl.Series:
        return rows.evidence.to_series(self.position)

    def levels(self, rows: LabelledData) -> list[Value]:
        """The groups, in order. Rows with an empty cell are one."""
        return self.values(rows).unique().sort(nulls_last=True).to_list()

    def evidence_of(self, candidates: Candidates) -> Candidates:
        kept = self.evidence_among(range(len(candidates.evidence)))
        return replace(candidates, evidence=[candidates.evidence[position] for position in kept])

    def settings(self, candidates: Candidates) -> dict[str, object]:
        return {**self.evidence_of(candidates).settings, "by": candidates.names[self.position]}


def load_grouped(
    table: Table, columns: CandidateColumns, by: Sequence[str] | None
) -> tuple[Candidates, Grouping | None]:
    if not by:
        return load_candidates(table, columns), None
    name = table.one(by, "--by")
    is_evidence = name in table.select(columns.evidence, "--evidence", not_by_glob={name})
    columns = replace(
        columns,
        evidence=[*columns.evidence, name],
        discrete=[*(columns.discrete or ()), name],
        reserved={*columns.reserved, name},
    )
    candidates = load_candidates(table, columns)
    if name in (column.name for column in candidates.action.columns):
        raise InputError(
            f"--by {quoted(name)} is part of the action, which is unknown for new candidates. To limit the errors of "
            "each action, use --miss or --precision."
        )
    position = candidates.names.index(name)
    with reading_errors(table.name):
        groups = candidates.counted.frame.select(candidates.evidence[position].values.n_unique()).collect().item()
    if groups > _MOST_GROUPS:
        raise InputError(
            f"--by {quoted(name)} has {groups:,} different values, past the limit of {_MOST_GROUPS:,} groups. Give a "
            "coarser column; for related rows, use --cluster."
        )
    return candidates, Grouping(position, is_evidence)
