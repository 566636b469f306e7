"""The page of a guarded test set."""

from suffice.report._chart_kinds import Axis, Line, Lines
from suffice.report._page import Page, Paragraph, Section, Stat, Table, Tone
from suffice.validity._holdout.result import HoldoutResult
from suffice.validity._holdout.run import written


def view(result: HoldoutResult) -> Page:
    if not result.intact:
        return Page("Holdout", "Tampered with", "bad", next_steps=["Trust none of its scores. Restore it from a copy."])
    states: dict[bool | None, tuple[str, Tone]] = {True: ("Accepted", "good"), False: ("Not released", "open")}
    status, tone = states.get(result.accepted, ("Closed" if result.final else "Open", "good"))
    figures = [
        Stat(f"Best {result.metric}", written(result, result.best_score), result.leader or "no submission yet"),
        Stat("Submissions left", f"{result.remaining:,}", f"of {result.budget:,}"),
        Stat("Sealed items", f"{result.sealed_items:,}", "opened" if result.final else "not opened"),
    ]
    sections = [_ladder(result)] if result.history else []
    return Page(
        "Holdout",
        status,
        tone,
        figures,
        [*sections, Section("Head", [Paragraph(str(result.head))])],
        _next_steps(result),
    )


def _ladder(result: HoldoutResult) -> Section:
    line = Line("Best released", [own.number for own in result.history], [own.best_score for own in result.history])
    axis = Axis(str(result.metric), percent=result.metric == "accuracy", zero=False)
    marks = {"on the sealed items": result.final.score} if result.final else {}
    chart = Lines(
        "The Ladder", "The best released score after each submission.", [line], Axis("Submission"), axis, y_marks=marks
    )
    rows = [
        [f"{own.number:,}", own.name, written(result, own.best_score)]
        for own in reversed(result.history)
        if own.accepted
    ]
    return Section("Accepted submissions", [chart, Table(["Number", "Name", "Score"], rows, terminal_rows=5)])


def _next_steps(result: HoldoutResult) -> list[str]:
    if result.final:
        return ["Report the score on the sealed items. Any further comparison needs new ones."]
    steps = ["Keep the head elsewhere, and give it as --expect: that shows a ledger that was rolled back or rebuilt."]
    if not result.history:
        steps.insert(0, "Keep the ledger and the labels where submitters cannot read them.")
    return [*steps, "When the work is done, score one model with `submit --final`."] if result.sealed_items else steps
