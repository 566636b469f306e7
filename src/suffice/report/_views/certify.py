"""The page of a certificate."""

from suffice._base._format import format_value, percent
from suffice.completeness._certify.result import CertifyResult
from suffice.report._chart_kinds import Axis, Bars, Line, Lines
from suffice.report._page import Block, Bullets, Page, Paragraph, Section, Stat, Table, Tone
from suffice.report._views.audit import evidence_in_words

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
    if result.labels_needed:
        figures.append(Stat("Labels needed", f"{result.labels_needed:,}", "in all; a rough estimate"))
    if result.calibration_rows:
        note = f"rows tested the rule, which {result.fitting_rows:,} others had fixed"
        figures.append(Stat("Calibration", f"{result.calibration_rows:,}", note))
    sections = [*guarantee_section(result.guarantee, result.assumptions), *_calibration(result), *_fibers(result)]
    return Page("Certificate", *STATUS[result.status], figures, sections)


def guarantee_section(guarantee: str | None, assumptions: tuple[str, ...]) -> list[Section]:
    if guarantee is None:
        return []
    return [Section("The guarantee", [Paragraph(f"{guarantee} It assumes:"), Bullets(assumptions)])]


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
    if outcomes := [outcome for outcome in result.by_action if outcome.rows and result.decided_fraction]:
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
            Table(["True action", "Rows", *shares], rows, caption),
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
