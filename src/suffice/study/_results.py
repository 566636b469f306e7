"""What the study verbs return."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal, get_args

from suffice._base._files import PathLike, write_text
from suffice._base._findings import Finding
from suffice._base._format import format_value, number
from suffice._core._figures import Conclusion, Estimated, Exact, FigurePath
from suffice._core._result import Result, internal
from suffice.report._page import Page, Paragraph, Section, Stat, Table
from suffice.study._card_page import card_page
from suffice.study._package import Card, ClaimStatus, Package, RequirementRecord, StepRecord

Area = Literal["file", "ledger", "digest", "data", "schema", "settings", "versions", "figures", "verdicts"]


@dataclass(frozen=True, kw_only=True, repr=False)
class RunResult(Result):
    """An evidence package."""

    kind: ClassVar[str] = "run"

    title: Exact[str]
    claim: Conclusion[ClaimStatus]
    decision: Conclusion[str]
    assumed: Exact[tuple[str, ...]]
    digest: Exact[str | None]
    card: Card
    requirements: tuple[RequirementRecord, ...]
    steps: tuple[StepRecord, ...]

    _package: Package = field(repr=False, compare=False)
    _card_figures: Result = field(repr=False, compare=False)
    _results: Mapping[str, Result] = internal(dict)
    _reports: tuple[tuple[Result, Page], ...] = internal(tuple)
    _story: tuple[str, ...] = internal(tuple)

    @property
    def results(self) -> dict[str, Result]:
        """The result of each step that finished, by the step's name. These are never redacted."""
        return dict(self._results)

    def _own_page(self) -> Page:
        return replace(card_page(self._package, self._reports), story=self._story)

    def _nested_result(self, path: FigurePath) -> Result | None:
        is_step = len(path) == 3 and path[::2] == ("steps", "result")
        return self._results.get(self.steps[int(path[1])].name) if is_step else None

    def _rests_on(self, code: str, path: FigurePath) -> bool:
        """The study's own gate has already allowed for its steps' findings."""
        return path[0] == "card" and self._card_figures._rests_on(code, path[1:])

    def _had_bad_input(self) -> bool:
        return any(step.status == "bad input" for step in self.steps)


@dataclass(frozen=True, slots=True)
class Change:
    """One difference between two packages, or between a package and what is there now."""

    area: Exact[Area]
    name: Exact[str]
    before: Estimated[Any]
    after: Estimated[Any]


def _changes(changes: tuple[Change, ...], headers: tuple[str, str]) -> list[Section]:
    def shown(value: Any) -> str:
        text = "none" if value is None else number(value, 6) if isinstance(value, float) else format_value(value)
        return text[:12] + "..." if len(text) == 64 and " " not in text else text

    sections = []
    for area in dict.fromkeys(change.area for change in changes):
        rows = [[change.name, shown(change.before), shown(change.after)] for change in changes if change.area == area]
        sections.append(Section(area.capitalize(), [Table(["What", *headers], rows[:500], "", 20, len(rows))]))
    return sections


@dataclass(frozen=True, kw_only=True, repr=False)
class VerifyResult(Result):
    """Whether a package is as it was written. The gate is that of the check, not of the study."""

    kind: ClassVar[str] = "verify"

    intact: Exact[bool]
    digest: Exact[str | None]
    files: Exact[int]
    runs: Exact[int]
    ledger_head: Exact[str | None]
    package_gate: Exact[str | None]
    recomputed: Exact[bool]
    problems: tuple[Change, ...]

    def _own_page(self) -> Page:
        figures = [
            Stat("Files", f"{self.files:,}", "checked against package.json"),
            Stat("Runs", f"{self.runs:,}", "in the ledger"),
            *([Stat("The study's own gate", self.package_gate or "none", "as recorded")] if self.intact else []),
        ]
        sections = _changes(self.problems, ("Recorded", "Found"))
        sections += [Section("Digest", [Paragraph(self.digest)])] if self.digest and self.intact else []
        return Page(
            "Verify", "Intact" if self.intact else "Not verified", "good" if self.intact else "bad", figures, sections
        )


@dataclass(frozen=True, kw_only=True, repr=False)
class DiffResult(Result):
    """What changed between two packages."""

    kind: ClassVar[str] = "diff"

    identical: Exact[bool]
    counts: Exact[Mapping[str, int]]
    changes: tuple[Change, ...]

    def _is_zero_count(self, path: FigurePath) -> bool:
        return path[:-1] == ("counts",) and path[-1] in get_args(Area)

    def _own_page(self) -> Page:
        return Page(
            "Diff",
            "Identical" if self.identical else "Changed",
            "open",
            (),
            _changes(self.changes, ("Before", "After")),
        )


@dataclass(frozen=True, kw_only=True, repr=False)
class InitResult(Result):
    """A study that was written for a table."""

    kind: ClassVar[str] = "init"

    evidence: Exact[tuple[str, ...]]
    action: Exact[str]

    _text: str = internal(str)

    def _own_page(self) -> Page:
        return Page("New study")

    def _next_steps(self) -> list[str]:
        return [f"Check the claim in {self._source}.", f"suffice run {self._source} -o package"]

    def _save(self, path: PathLike, raw: bool) -> list[Finding]:
        write_text(path, self._text)
        return []


@dataclass(frozen=True, kw_only=True, repr=False)
class ExamplesResult(Result):
    """The example files that were written."""

    kind: ClassVar[str] = "examples"

    files: Exact[tuple[str, ...]]

    def _own_page(self) -> Page:
        return Page("Examples")

    def _next_steps(self) -> list[str]:
        return [f"cd {shlex.quote(self._source)}", "suffice rank results.csv"]
