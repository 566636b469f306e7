"""An audit of counts that an engine made."""

from dataclasses import dataclass, fields, replace

import polars as pl

from suffice._base._errors import InputError
from suffice._base._files import PathLike
from suffice._base._findings import Finding
from suffice.completeness._audit.result import AuditResult
from suffice.completeness._audit.run import run_audit
from suffice.completeness._candidates import CandidateColumns
from suffice.completeness._remote.counts import Counted, count_remotely
from suffice.completeness._resolution import ResolutionOptions
from suffice.tables._combine import id_text
from suffice.tables._engines.remote import Remote

_NO_ROWS = (
    "An audit on DuckDB or Spark brings back counts, so it has no table of each candidate's status. Use "
    "fiber_table or --tables, or give --engine polars."
)


@dataclass(frozen=True, kw_only=True, repr=False)
class _CountsAuditResult(AuditResult):
    @property
    def table(self) -> pl.DataFrame:
        raise InputError(_NO_ROWS)

    def _save(self, path: PathLike, raw: bool) -> list[Finding]:
        raise InputError(_NO_ROWS)


def audit_remotely(remote: Remote, roles: CandidateColumns, asked: ResolutionOptions, min_support: int) -> AuditResult:
    counted = count_remotely(remote, roles, asked.bins)
    result = run_audit(counted.candidates, asked, min_support, False)
    witnesses = tuple(
        replace(witness, ids=(_named(counted, witness.ids[0]), _named(counted, witness.ids[1])))
        for witness in result.witnesses
    )
    parts = {part.name: getattr(result, part.name) for part in fields(result)}
    return _CountsAuditResult(**parts)._replace(witnesses=witnesses, _tables={"fibers": result._tables["fibers"]})


def _named(counted: Counted, id: str) -> str:
    """A witness without an id goes by its row among the counts, and gets its row in the engine's table."""
    table = counted.candidates.table
    if not table.ids:
        return str(counted.positions[int(id) - 1] + 1)
    if table.frame.select((id_text(table, table.ids) == id).any()).collect().item():
        return id
    return f"row {counted.positions[int(id.removeprefix('row ')) - 1] + 1}"
