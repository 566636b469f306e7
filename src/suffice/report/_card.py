"""The page that gets signed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from suffice._core._result import Outcome, Result
from suffice.report._chart_kinds import Chart
from suffice.report._page import Page


@dataclass(frozen=True, kw_only=True)
class CardPage(Page):
    """Its title is a claim, and its status says whether that stands."""

    outcomes: ClassVar[dict[Outcome, str]] = {"pass": "Met", "fail": "Not met", "inconclusive": "Not shown"}

    decision: str
    chart: Chart | None
    assumed: Sequence[str]
    assumed_heading: str = "Assumed"
    requirements: Sequence[tuple[Outcome, str]]
    appendices: Sequence[tuple[Result, Page]]
    """Each step's own report."""
    story: Sequence[str] = ()
    """What a terminal shows in place of the card."""

    @property
    def heading(self) -> str:
        return f'Claim under test: "{self.title}"'

    @property
    def requirement_lines(self) -> list[str]:
        return [f"{self.outcomes[gate]}. {sentence}" for gate, sentence in self.requirements]
