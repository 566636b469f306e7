"""The page of a certificate."""

from suffice._base._format import format_interval, format_value, number, percent
from suffice.completeness._certify.result import CertifyResult, Cutoff
from suffice.report._chart_kinds import Axis, Bars, Line, Lines
from suffice.report._page import Block, Bullets, Page, Paragraph, Section, Stat, Table, Tone
from suffice.report._views.audit import evidence_in_words

_MOST_ACTIONS = 20
STATUS: dict[str, tuple[str, Tone]] = {
    "guaranteed": ("Guaranteed", "good"),
    "insufficient": ("Does not suffice", "bad"),
    "unguaranteed": ("No guarantee", "open"),
}


def view(result: CertifyResult) -> Page:
    figures = [
        Stat("Decided", percent(result.decided_fraction), "of new candidates, as estimated from labelled rows"),
        Stat("To be measured", percent(1 - result.decided_fraction), "their true action must be acquired"),
    ]
    if result.error_among_decided is not None:
        figures.append(Stat("Wrong", percent(result.error_among_decided), "of the decisions on calibration rows"))
    if result.labels_needed:
        low, high = result.labels_needed_low, result.labels_needed_high
        span = "at the least" if low is None else f"{low:,} or more" if high is None else f"{low:,} to {high:,}"
        span = "or more" if high is None and low == result.labels_needed else span
        figures.append(Stat("Labels needed", f"{result.labels_needed:,}", f"in all; {span}"))
    if result.calibration_rows:
        note = f"rows tested the rule, which {result.fitting_rows:,} others had fixed"
        figures.append(Stat("Calibration", f"{result.calibration_rows:,}", note))
    sections = [
        *guarantee_section(result.guarantee, result.assumptions),
        *_cutoffs(result),
        *_decisions(result),
        *_groups(result),
        *_calibration(result),
        *_fibers(result),
    ]
    if any(finding.code == "no-better-than-constant" for finding in result.findings):
        return Page("Certificate", "No better than a constant", "open", figures, sections)
    return Page("Certificate", *STATUS[result.status], figures, sections)


def guarantee_section(guarantee: str | None, assumptions: tuple[str, ...]) -> list[Section]:
    if guarantee is None:
        return []
    return [Section("The guarantee", [Paragraph(f"{guarantee} It assumes:"), Bullets(assumptions)])]


def _cutoffs(result: CertifyResult) -> list[Section]:
    def where(cutoff: Cutoff) -> str:
        low, high = (None if end is None else number(end, 6) for end in (cutoff.low, cutoff.high))
        if low and high:
            return f"from {low} to {high}"
        return f"{low} or more" if low else f"{high} or less" if high else "any number"

    if not result.cutoffs:
        return []
    rows = [
        [
            *([format_value(cutoff.group)] if result.groups else []),
            where(cutoff),
            "the predicted label" if cutoff.decision is None else format_value(cutoff.decision),
        ]
        for cutoff in result.cutoffs
    ]
    header = [*(["Group"] if result.groups else []), result.cutoffs[0].column, "Decision"]
    return [Section("Cut-offs", [Table(header, rows, "Candidates with any other score are measured.")])]


def _decisions(result: CertifyResult) -> list[Section]:
    rows = [
        [
            format_value(each.decision),
            f"{each.rows:,}",
            f"{each.wrong:,}",
            percent(each.error),
            format_interval(each.low, each.high, percent),
        ]
        for each in sorted(result.by_decision, key=lambda each: -each.wrong)
        if each.rows
    ]
    caption = "On the calibration rows. The intervals allow for the choice of the rule; --precision limits these rates."
    header = ["Decision", "Rows", "Wrong", "Error", "Interval"]
    return (
        [Section("The error of each decision", [Table(header, rows[:_MOST_ACTIONS], caption, total_rows=len(rows))])]
        if rows
        else []
    )


def _groups(result: CertifyResult) -> list[Section]:
    rows = [
        [
            format_value(group.group),
            f"{group.rows:,}",
            group.status,
            percent(group.decided_fraction),
            percent(group.error_among_decided),
        ]
        for group in result.groups
    ]
    caption = "On the calibration rows. An insufficient group is too small or too hard, and all of it is measured."
    header = ["Group", "Rows", "Status", "Decided", "Wrong, of decided"]
    return [Section("Groups", [Table(header, rows, caption)])] if rows else []


def _calibration(result: CertifyResult) -> list[Section]:
    blocks: list[Block] = []
    if result.curve:
        line = Line(
            "Calibration rows",
            [p.decided_fraction for p in result.curve],
            [p.error_among_decided for p in result.curve],
        )
        blocks.append(
            Lines(
                "Deciding more costs errors",
                "Each point is a rule, from the safest candidates on. A rule has to stay clearly under a limit to "
                "pass.",
                [line],
                Axis("Decided", percent=True),
                Axis("Errors among decided", percent=True),
                {"chosen": result.decided_fraction} if result.decided_fraction else {},
                {"limit": result.settings["risk"]} if result.settings.get("risk") else {},
            )
        )
    outcomes = [outcome for outcome in result.by_action if outcome.rows and result.decided_fraction]
    actions = len(outcomes)
    if actions > _MOST_ACTIONS:
        outcomes = sorted(outcomes, key=lambda outcome: -outcome.decided_wrongly)[:_MOST_ACTIONS]
    if outcomes:
        shares = {
            "Decided rightly": [o.decided_rightly / o.rows for o in outcomes],
            "Decided wrongly": [o.decided_wrongly / o.rows for o in outcomes],
            "Measured": [1 - (o.decided_rightly + o.decided_wrongly) / o.rows for o in outcomes],
        }
        labels = [format_value(outcome.action) for outcome in outcomes]
        description = "What becomes of the candidates that truly need each action."
        rows = [[labels[i], f"{o.rows:,}", *(percent(s[i]) for s in shares.values())] for i, o in enumerate(outcomes)]
        caption = "The rule was chosen on these rows, so they flatter it a little; the guarantee allows for that."
        blocks += [
            Bars("By true action", description, labels, shares, Axis("Share of candidates", percent=True)),
            Table(["True action", "Rows", *shares], rows, caption, total_rows=actions),
        ]
    return [Section("On the calibration rows", blocks, detail=not outcomes)] if blocks else []


def _fibers(result: CertifyResult) -> list[Section]:
    if result.fiber_table is None:
        return []
    rows = [
        [
            evidence_in_words(fiber.evidence),
            f"{fiber.rows:,}",
            "measure" if fiber.decision is None else format_value(fiber.decision),
        ]
        for fiber in result.fiber_decisions
    ]
    caption = "The largest fibers. Evidence that is in no fiber is measured."
    return [
        Section(
            "The rule", [Table(["Evidence", "Rows", "Decision"], rows, caption, total_rows=result.fiber_table.height)]
        )
    ]
