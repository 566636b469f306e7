"""The page of a guarded test set."""

from suffice.report._chart_kinds import Axis, Line, Lines
from suffice.report._page import Page, Paragraph, Section, Stat, Table, Tone
from suffice.validity._holdout.result import HoldoutResult


def view(result: HoldoutResult) -> Page:
    if not result.intact:
        return Page("Holdout", "Tampered with", "bad")
    states: dict[bool | None, tuple[str, Tone]] = {True: ("Accepted", "good"), False: ("Not released", "open")}
    status, tone = states.get(result.accepted, ("Closed" if result.final else "Open", "good"))
    figures = [
        Stat(f"Best {result.metric}", result._format_score(result.best_score), result.leader or "no submission yet"),
        Stat("Submissions left", f"{result.remaining:,}", f"of {result.budget:,}"),
        Stat("Sealed items", f"{result.sealed_items:,}", "opened" if result.final else "not opened"),
    ]
    sections = [_ladder(result)] if result.history else []
    return Page("Holdout", status, tone, figures, [*sections, Section("Head", [Paragraph(str(result.head))])])


def _ladder(result: HoldoutResult) -> Section:
    line = Line(
        "Best released", [entry.number for entry in result.history], [entry.best_score for entry in result.history]
    )
    axis = Axis(str(result.metric), percent=result.metric == "accuracy", zero=False)
    marks = {"on the sealed items": result.final.score} if result.final else {}
    chart = Lines(
        "The Ladder", "The best released score after each submission.", [line], Axis("Submission"), axis, y_marks=marks
    )
    rows = [
        [f"{entry.number:,}", entry.name, result._format_score(entry.best_score)]
        for entry in reversed(result.history)
        if entry.accepted
    ]
    return Section("Accepted submissions", [chart, Table(["Number", "Name", "Score"], rows, terminal_rows=5)])
