"""The first page of a package. What does not apply to the study is left out."""

import math
from collections.abc import Iterator, Sequence

from suffice._base._finding_codes import CODES
from suffice._base._format import (
    exact_percent,
    format_gap,
    format_interval,
    format_score,
    format_value,
    join_names,
    number,
    percent,
    pluralize,
)
from suffice._core._result import Result
from suffice.report._card import CardPage
from suffice.report._chart_kinds import Axis, Bars, Chart, IntervalPlot
from suffice.report._page import Bullets, Page, Paragraph, Section, Stat, Table, Tone
from suffice.study._package import Card, DeclaredCheck, Package, Release, RequiredFigure, Score, Screen

_STATUS: dict[str | None, tuple[str, Tone]] = {
    "supported": ("Supported", "good"),
    "refuted": ("Refuted", "bad"),
    "open": ("Open: neither shown nor refuted", "open"),
}
_KINDS = {
    "exact": "true of these rows only",
    "calibrated": "holds for new candidates, at a bounded error rate",
    "predicted": "rests on declared assumptions",
}
_SLICES_DRAWN = 6
_SLICE_MARKS = {"fail": " (fails)", "inconclusive": " (unsure)"}
_DECISIONS_SHOWN = 4


def card_page(package: Package, reports: Sequence[tuple[Result, Page]]) -> CardPage:
    card, pages = package.card, [page for _, page in reports]
    status, tone = _STATUS[package.claim]
    waived = [f"Waived: {CODES[code]} ({code})" for code in package.waived]
    sections = [
        *_slices(card),
        *_witness(package),
        *_comparison(card),
        *_backing(card),
        *_governance(package),
        *_opinions(package),
    ]
    return CardPage(
        title=package.title,
        status=status,
        tone=tone,
        decision=package.decision or "",
        chart=_chart(package, pages),
        assumed=[
            *waived,
            *package.assumed,
            *["This copy is redacted: rows and charts are left out."] * package.redacted,
        ],
        assumed_heading="Assumed or waived" if waived else "Assumed",
        figures=list(_figures(package)) or [figure for page in pages[:1] for figure in page.figures[:4]],
        requirements=[(record.gate, record.sentence or record.reason) for record in package.requirements],
        sections=[*sections, *_provenance(package)],
        appendices=reports,
    )


def _chart(package: Package, pages: Sequence[Page]) -> Chart | None:
    """The one that shows why the claim stands or falls."""
    card = package.card
    deciding = [record for record in package.requirements if record.gate == package.gate]
    required = next((record.figure for record in deciding if record.figure), None)
    if (
        card.declared
        and card.declared.measured
        and (card.declared.status == "refuted" or package.gate in (None, "pass"))
    ):
        return _declared_chart(card.declared, card.declared.measured, required)
    if required and (package.gate != "pass" or not (card.release or card.screen)):
        return _required_chart(required)
    if card.release:
        return _release_chart(card.release)
    if card.screen:
        return _screen_chart(card.screen)
    if card.certified_fraction is not None:
        series = {"Settled by the evidence": [card.certified_fraction], "Left open": [1 - card.certified_fraction]}
        text = f"The evidence settles the action for {percent(card.certified_fraction)} of the candidates."
        return Bars("What the evidence settles", text, ["Candidates"], series, Axis("Share", percent=True))
    blocks = (block for page in pages for section in page.sections for block in section.blocks)
    return next((block for block in blocks if isinstance(block, Chart)), None)


def _declared_chart(declared: DeclaredCheck, score: Score, required: RequiredFigure | None) -> Chart:
    marks = {"Declared": declared.value}
    if required and required.value == score.value:
        marks["Required"] = required.bound
    return IntervalPlot(
        "Declared and measured",
        "The dot is the measured score. The true score is likely to lie within its bar.",
        ["Measured"],
        [score.value],
        [score.low],
        [score.high],
        Axis(declared.metric, percent=declared.is_share, zero=False),
        {f"{name} {format_score(value, declared.is_share)}": value for name, value in marks.items()},
    )


def _required_chart(figure: RequiredFigure) -> Chart:
    has_bar = figure.low is not None and figure.low != figure.high
    return IntervalPlot(
        "Required and found",
        "The dot is what was found." + (" To count, its whole bar must be on the right side of the line." * has_bar),
        ["Found"],
        [figure.value],
        [figure.low],
        [figure.high],
        Axis(figure.label[0].upper() + figure.label[1:], percent=figure.is_share),
        {f"Required {format_score(figure.bound, figure.is_share)}": figure.bound},
    )


def _release_chart(release: Release) -> Chart:
    known = [part for part in release.slices if part.value is not None]
    parts = [release.overall, *sorted(known, key=lambda part: part.value or 0)[:_SLICES_DRAWN]]
    scale = 100 if release.is_share else 1
    values, lows, highs = (
        [figure and figure * scale for figure in figures]
        for figures in zip(*((part.value, part.low, part.high) for part in parts), strict=True)
    )
    return IntervalPlot(
        f"How much better {release.candidate} is than {release.baseline}",
        "The true difference is likely to lie within each bar. One that is wholly left of the line fails.",
        [part.name + _SLICE_MARKS.get(part.status, "") for part in parts],
        values,
        lows,
        highs,
        Axis("Difference in score" + ", in points" * release.is_share),
        {f"Loss allowed: {format_gap(release.margin, release.is_share)}": -release.margin * scale},
    )


def _screen_chart(screen: Screen) -> Chart:
    counts = {
        "Measured": screen.measured,
        f"{'Set aside' if screen.limited == 'misses' else 'Decided'} without measuring": screen.decided,
        "Still to measure": screen.rows - screen.measured - screen.decided,
    }
    series = {f"{name}: {count:,}": [count] for name, count in counts.items() if count}
    text = "A model picked the rows worth measuring. A random sample of the rest was measured too, as a check."
    return Bars(
        "Where the library stands",
        text if screen.decided else "Nothing is decided yet.",
        ["Library"],
        series,
        Axis("Rows"),
    )


def _figures(package: Package) -> Iterator[Stat]:
    card = package.card
    if (declared := card.declared) is not None:
        checked = "" if declared.measured else "; not checked"
        note = f"{declared.metric}, from {declared.source or 'the study'}{checked}"
        yield Stat("Declared", format_score(declared.value, declared.is_share), note)
        if declared.measured:
            yield _score("Measured", declared.measured, declared.is_share)
    # Beside a screen, a model's score would be taken for the share of hits found.
    if (
        card.score
        and not card.screen
        and not card.score.declared
        and not (declared and declared.measured == card.score)
    ):
        yield _score("Score", card.score, card.score.metric == "accuracy")
    if card.release:
        yield from _release_figures(card.release)
    if card.screen:
        yield from _screen_figures(card.screen)
    elif card.certified_fraction is not None:
        yield from _completeness_figures(package)
    for decision in card.decisions[:_DECISIONS_SHOWN]:
        note = f"{decision.wrong:,} of {decision.decided:,} such calls, on rows held out"
        yield Stat(f"Wrong when called {decision.action}", percent(decision.wrong / decision.decided), note)


def _score(label: str, score: Score, is_share: bool) -> Stat:
    interval = format_interval(score.low, score.high, lambda value: format_score(value, is_share))
    note = f"{score.metric} on {pluralize(score.rows or 0, 'row')}" + (f", {interval}" if score.low is not None else "")
    return Stat(label, format_score(score.value, is_share), "; ".join(filter(None, [note, score.source])))


def _release_figures(release: Release) -> Iterator[Stat]:
    def gap(value: float | None) -> str:
        return format_gap(value, release.is_share)

    overall = release.overall
    yield Stat(
        "Difference", gap(overall.value), f"{format_interval(overall.low, overall.high, gap)}; above 0 is better"
    )
    yield Stat("Largest loss allowed", gap(release.margin), f"against {release.baseline}")
    if release.slices:
        worse = [part.name for part in release.slices if part.status == "fail"]
        unsettled = sum(part.status == "inconclusive" for part in release.slices)
        note = "; ".join(filter(None, [join_names(worse, 3), f"{unsettled:,} too small to tell" * bool(unsettled)]))
        yield Stat("Slices shown to be worse", f"{len(worse):,} of {len(release.slices):,}", note)


def _screen_figures(screen: Screen) -> Iterator[Stat]:
    spend = f"{percent(screen.measured / screen.rows)} of {screen.rows:,} rows"
    if screen.hits is None and screen.found:
        spend += "; results: " + join_names([f"{count:,} are {action}" for action, count in screen.found.items()], 3)
    yield Stat("Measured", f"{screen.measured:,}", spend)
    if screen.hits is not None:
        yield Stat("Hits found", f"{screen.hits:,}", "among the measured rows")
    if screen.bound is not None:
        label, among = ("Hits missed", "all hits") if screen.limited == "misses" else ("Errors", "the decided rows")
        rounded_up = math.ceil(round(screen.bound * 1e4, 6)) / 1e4
        most = screen.decided if screen.hits is None else screen.hits / (1 - screen.bound)
        # Hits among rows that have no result yet would raise the count that may be missed.
        is_known = screen.hits is None or screen.measured + screen.decided == screen.rows
        count = f", or {int(most * screen.bound + 1e-9):,}" * is_known
        note = f"of {among}{count}, at {exact_percent(screen.confidence)} confidence"
        yield Stat(f"{label}, at most", exact_percent(rounded_up), note)


def _completeness_figures(package: Package) -> Iterator[Stat]:
    """With the score, the paper's six items."""
    card = package.card
    if card.evidence_map:
        yield Stat("Evidence map", pluralize(len(card.evidence_map), "column"), join_names(card.evidence_map, 3))
    if card.action:
        yield Stat("Action", card.action, "what each candidate really needs")
    yield Stat("Certified fraction", percent(card.certified_fraction), _settled(package))
    yield Stat("Ambiguous fraction", percent(card.ambiguous_fraction), "the evidence leaves it open")
    results = [step.result for step in package.steps if step.result]
    if (goal := next((result.get("goal") for result in results if "completion_cost" in result), None)) is not None:
        cost = "none found" if card.completion_cost is None else number(card.completion_cost)
        yield Stat("Completion cost", cost, f"in further measurements for each candidate, to certify {percent(goal)}")


def _settled(package: Package) -> str:
    """What the certified fraction means. Luck is said here, as the warnings are further down."""
    card = package.card
    source = next((backing.step for backing in card.backing if backing.certificate == card.certificate), None)
    result = next((step.result for step in package.steps if step.name == source), None) or {}
    if any(finding["code"] == "pure-by-chance" for finding in result.get("findings", ())):
        return "but luck alone would certify most of that"
    return _KINDS[card.certificate]


def _slices(card: Card) -> list[Section]:
    if card.release is None or not card.release.slices:
        return []
    is_share = card.release.is_share
    words = {"pass": "no worse", "fail": "worse", "inconclusive": "too small to tell"}

    def gap(value: float | None) -> str:
        return format_gap(value, is_share)

    rows = [
        [part.name, gap(part.value), format_interval(part.low, part.high, gap), words[part.status]]
        for part in card.release.slices
    ]
    return [Section("Slices", [Table(["Slice", "Difference", "Interval", "Shown to be"], rows, terminal_rows=20)])]


def witness_text(package: Package) -> str | None:
    audits = [step.result for step in package.steps if step.run == "audit" and step.result]
    for audit in audits:
        for pair in audit.get("witnesses", ())[:1]:
            evidence = join_names([f"{name} is {format_value(value)}" for name, value in pair["evidence"].items()], 3)
            (first, second), (one, other) = pair["ids"], map(format_value, pair["actions"])
            return (
                f"{first} and {second} have the same evidence ({evidence}), yet {audit['settings']['action']} is "
                f"{one} for the first and {other} for the second."
            )
    return None


def _witness(package: Package) -> list[Section]:
    text = witness_text(package)
    return [Section("Two candidates that the evidence cannot tell apart", [Paragraph(text)])] if text else []


def _comparison(card: Card) -> list[Section]:
    rows = [
        [compared.aspect, compared.benchmark or "not stated", compared.deployment or "not stated", compared.status]
        for compared in card.comparison
        if compared.benchmark or compared.deployment
    ]
    table = Table(
        ["", "Benchmark", "Deployment", "Status"], rows, "As the study states them. Only the words are compared."
    )
    return [Section("Benchmark and deployment", [table])] if rows else []


def _backing(card: Card) -> list[Section]:
    rows = [[backing.step, backing.certificate, percent(backing.fraction), backing.says] for backing in card.backing]
    return (
        [Section("Certificates", [Table(["Step", "Kind", "Settles", "What it says"], rows)], bool(card.screen))]
        if rows
        else []
    )


def _governance(package: Package) -> list[Section]:
    lines = [
        f"{record.step.strip('()')}: {record.owner or 'nobody'} answers for it"
        + (f"; if it is not met, tell {join_names(record.notify)}." if record.notify else ".")
        for record in package.requirements
        if record.owner or record.notify
    ]
    lines += [f"This evidence is due for review on {package.review_date}."] if package.review_date else []
    written = [[record.step, record.require, record.gate, record.reason] for record in package.requirements]
    as_written = Section("Requirements as written", [Table(["Step", "Condition", "Gate", "Reason"], written)], True)
    return [Section("Responsibility", [Bullets(lines)])] * bool(lines) + [as_written] * bool(written)


def _opinions(package: Package) -> list[Section]:
    notes = [f"{note.author}{f', {note.date}' if note.date else ''}: {note.text}" for note in package.notes]
    caveat = Paragraph("These notes are opinion. They are not evidence, and affect no figure and no gate.")
    return [Section("Opinions", [caveat, Bullets(notes)])] if notes else []


def _provenance(package: Package) -> list[Section]:
    provenance = package.provenance
    rows = [
        [record.path, number(record.rows), number(len(record.columns) if record.columns else None), record.sha256]
        for record in provenance.inputs
    ]
    software = ", ".join(f"{name} {version}" for name, version in provenance.versions.items())
    check = Paragraph(
        f"Seed {provenance.seed}; {software}. Check this package with: suffice verify FOLDER --expect DIGEST"
    )
    sections = [Section("Provenance", [Table(["Input", "Rows", "Columns", "SHA-256"], rows), check], detail=True)]
    return sections + ([Section("Digest", [Paragraph(package.digest)])] if package.digest else [])
