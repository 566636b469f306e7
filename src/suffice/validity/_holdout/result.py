"""What `holdout` returns. It holds nothing about a rejected submission's score."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, ClassVar

from suffice._base._format import format_interval, format_score, pluralize
from suffice._core._figures import Estimated, Exact, LowerLimit, UpperLimit
from suffice._core._result import Result


@dataclass(frozen=True, slots=True)
class Submission:
    name: Exact[str]
    number: Exact[int]
    accepted: Exact[bool]
    best_score: Estimated[float]
    """The best released score once it had been judged."""


@dataclass(frozen=True, slots=True)
class Final:
    name: Exact[str]
    score: Estimated[float]
    low: Annotated[float | None, LowerLimit("score")]
    high: Annotated[float | None, UpperLimit("score")]
    items: Exact[int]


@dataclass(frozen=True, kw_only=True, repr=False)
class HoldoutResult(Result):
    """The state of a guarded test set. If the ledger is not `intact`, it says no more."""

    kind: ClassVar[str] = "holdout"
    _aggregates = ("history", "final")

    intact: Exact[bool]
    head: Exact[str | None] = None
    """The hash of the last entry. Keep it elsewhere, and give it as `expect`."""
    metric: Exact[str | None] = None
    step: Exact[float | None] = None
    items: Exact[int | None] = None
    sealed_items: Exact[int | None] = None
    budget: Exact[int | None] = None
    submissions: Exact[int | None] = None
    remaining: Exact[int | None] = None
    accepted: Exact[bool | None] = None
    """For `submit`."""
    leader: Estimated[str | None] = None
    best_score: Estimated[float | None] = None
    best_loss: Estimated[float | None] = None
    final: Final | None = None
    history: tuple[Submission, ...] = ()

    def _format_score(self, score: float | None) -> str:
        return format_score(score, is_share=self.metric == "accuracy")

    def _verdict(self) -> str:
        best = f"{self.metric} {self._format_score(self.best_score)}"
        left = pluralize(self.remaining or 0, "submission")
        if self.accepted is False:
            return f"No clear gain: the best stays at {best}, with {left} left."
        if self.accepted:
            is_repeat = any(finding.code == "repeated" for finding in self.findings)
            outcome = "That was accepted before; the best is" if is_repeat else "Accepted: the new best is"
            return f"{outcome} {best}, with {left} left."
        if final := self.final:
            return (
                f"On the sealed items, {final.name} has {self.metric} {self._format_score(final.score)} "
                f"({format_interval(final.low, final.high, self._format_score)}); the holdout is closed."
            )
        if not self.history:
            return f"The holdout is ready: {self.items:,} open and {self.sealed_items:,} sealed items, and {left} left."
        submissions = pluralize(len(self.history), "submission")
        return f"{self.leader} leads with {best}, after {submissions}; the ledger is intact."

    def _next_steps(self) -> Iterator[str]:
        if not self.intact:
            yield "Trust none of its scores. Restore it from a copy."
        elif self.final:
            yield "Report the score on the sealed items. Any further comparison needs new ones."
        else:
            if not self.history:
                yield "Keep the ledger and the labels where submitters cannot read them."
            yield (
                "Keep the head elsewhere, and give it as --expect: that shows a ledger that was rolled back or rebuilt."
            )
            if self.sealed_items:
                yield "When the work is done, score one model with `submit --final`."
