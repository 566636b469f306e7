"""What `holdout` returns. It holds nothing about a rejected submission's score."""

from dataclasses import dataclass
from typing import ClassVar

from suffice._core._result import Result


@dataclass(frozen=True, slots=True)
class Submission:
    name: str
    number: int
    accepted: bool
    best_score: float
    """The best released score once it had been judged."""


@dataclass(frozen=True, slots=True)
class Final:
    name: str
    score: float
    low: float | None
    high: float | None
    items: int


@dataclass(frozen=True, kw_only=True, repr=False)
class HoldoutResult(Result):
    """The state of a guarded test set. If the ledger is not `intact`, it says no more."""

    kind: ClassVar[str] = "holdout"
    _aggregates = ("history", "final")

    intact: bool
    head: str | None = None
    """The hash of the last entry. Keep it elsewhere, and give it as `expect`."""
    metric: str | None = None
    step: float | None = None
    items: int | None = None
    sealed_items: int | None = None
    budget: int | None = None
    submissions: int | None = None
    remaining: int | None = None
    accepted: bool | None = None
    """For `submit`."""
    leader: str | None = None
    best_score: float | None = None
    best_loss: float | None = None
    final: Final | None = None
    history: tuple[Submission, ...] = ()
