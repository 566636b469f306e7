"""What an optional part of a replay adds to the result."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from suffice._base._findings import Finding
from suffice._core._result import IntervalAt

Path = tuple[str | int, ...]


@dataclass(frozen=True)
class PartialResult:
    fields: Mapping[str, Any] = field(default_factory=dict)
    """Values for fields of the result."""
    findings: tuple[Finding, ...] = ()
    next_steps: tuple[str, ...] = ()
    tables: Mapping[str, pl.DataFrame] = field(default_factory=dict)
    intervals: Mapping[Path, IntervalAt] = field(default_factory=dict)
    gate_blockers: Mapping[Path, str] = field(default_factory=dict)
