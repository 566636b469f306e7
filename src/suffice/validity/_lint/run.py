"""Reading the results, running every check, and putting the outcomes together."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import polars as pl

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._core._figures import FigurePath
from suffice._core._result import IntervalAt
from suffice.tables._results.columns import spelled_alike
from suffice.tables._results.options import Layout
from suffice.tables._results.read import Shape, opened, shaped
from suffice.tables._results.shapes import Battles, Board, ItemScores
from suffice.validity._evidence import RESULTS_INCOMPLETE
from suffice.validity._lint import gaming, headline, items, submissions
from suffice.validity._lint.card import check_card, read_card
from suffice.validity._lint.inputs import ONE_POINT, LintOptions, item_columns, model_facts
from suffice.validity._lint.power import check_power
from suffice.validity._lint.result import CheckOutcome, LintResult, unchecked
from suffice.validity._lint.score_matrix import NEEDS_ITEMS, ScoreMatrix, score_matrix_of


def run_lint(table: Any, options: LintOptions, common: Mapping[str, Any]) -> LintResult:
    card, layout = read_card(options.card), Layout.among(common)
    given = _read(table, layout, options)
    matrix = score_matrix_of(given, layout.unit)
    gap, facts = _gap(matrix, options.gap), model_facts(matrix.results, options)
    scored = given if isinstance(given, ItemScores) else None
    content = item_columns(scored, options.content, "--content") if scored else []
    fingerprint = _fingerprint(scored, content, layout, options) if scored else None
    offered = item_columns(scored, options.options, "--options") if scored else []
    counts = sum((option.is_not_null().to_numpy() for option in offered), np.zeros(1))
    levels = headline.levels_of(matrix, options, float((1 / counts[counts > 0]).mean()) if counts.any() else None)
    outcomes = [
        check_power(matrix, gap, options.confidence),
        headline.check_saturation(matrix, levels),
        headline.check_baseline(matrix, levels, options.confidence),
        headline.check_trend(matrix, levels, facts.years, gap),
        headline.check_metric(matrix, card.standard_metric).as_fact(),
        headline.check_headline(matrix, gap, options.level),
        headline.check_dimensions(matrix, options),
        items.check_uninformative(matrix),
        items.check_duplicates(scored, content, bool(layout.item)).as_fact(),
        items.check_discrimination(matrix, options.level),
        submissions.check_copies(matrix).as_fact(),
        submissions.check_plausibility(matrix, levels, facts.published, options.level),
        submissions.check_similarity(matrix),
        *_gaming(given, options, layout),
        *(outcome.as_fact() for outcome in check_card(card, fingerprint)),
    ]
    made = items.make_subsets(matrix, facts.families, options)
    notes = [*facts.findings, *[Finding("no-subsets", items.NO_SUBSETS)] * bool(scored and not made)]
    return _assembled(matrix, outcomes, made, fingerprint, notes)


def _read(table: Any, layout: Layout, options: LintOptions) -> Shape:
    reader, layout = opened(table, layout)
    reserved = [name for option, patterns in options.columns.items() for name in reader.table.select(patterns, option)]
    results = shaped(reader, replace(layout, reserved=reserved))
    about_items = [option for option in options.columns if option not in ("--date", "--family", "--published")]
    if about_items and not isinstance(results, ItemScores):
        raise InputError(f"{about_items[0]} needs {NEEDS_ITEMS}, which {results.source} does not have. Leave it out.")
    return results if isinstance(results, Board) else results.noting(*spelled_alike(results.models))


def _gap(matrix: ScoreMatrix, gap: float | None) -> float | None:
    has_points = matrix.is_share or isinstance(matrix.results, Battles)
    if gap is not None and (gap < 1e-6 if has_points else gap < 1e-30):
        raise InputError("--gap is too small to detect. Give the least gain that matters, such as 0.01.")
    if gap is not None and has_points and gap >= 1:
        raise InputError("--gap must be under 1, as the scores are fractions. One point is 0.01, or 1%.")
    return ONE_POINT if gap is None and has_points else gap


def _fingerprint(scored: ItemScores, content: list[pl.Series], layout: Layout, options: LintOptions) -> str:
    columns = [scored.items] if items.has_ids(scored, bool(layout.item)) else []
    columns += content
    for patterns in (options.label or layout.truth, options.position, options.options):
        columns += item_columns(scored, patterns, "--label")
    return items.fingerprint(columns or [scored.items])


def _gaming(results: Shape, options: LintOptions, layout: Layout) -> list[CheckOutcome]:
    if isinstance(results, ItemScores):
        return gaming.check_gaming(results, options, layout.truth)
    skipped = [unchecked(code, NEEDS_ITEMS) for code in ("answer-position", "answer-length", "leaky-metadata")]
    return [gaming.check_sides(results, options.level), *skipped[1:]] if isinstance(results, Battles) else skipped


def _assembled(
    matrix: ScoreMatrix,
    outcomes: list[CheckOutcome],
    subsets: Mapping[str, items.MadeSubset],
    fingerprint: str | None,
    notes: list[Finding],
) -> LintResult:
    checks = tuple(outcome.check for outcome in outcomes)
    warnings = [
        Finding(check.code, check.message, "warning", {"figure": check.figure}, outcome.examples)
        for outcome, check in zip(outcomes, checks, strict=True)
        if check.status == "warning"
    ]
    intervals = {name: interval for outcome in outcomes for name, interval in outcome.intervals.items()}
    by_path: dict[FigurePath, IntervalAt] = {(name,): interval for name, interval in intervals.items()}
    for place, outcome in enumerate(outcomes):
        if outcome.figure_interval:
            by_path["checks", place, "figure"] = outcome.figure_interval
    for name, made in subsets.items():
        by_path |= {(name, figure): interval for figure, interval in made.intervals.items()}
    gate_blockers: dict[FigurePath, str] = {
        ("checks", place, "status"): f"{outcome.check.code}: a fault that was not detected may still be there."
        for place, outcome in enumerate(outcomes)
        if outcome.check.status == "pass" and outcome.warning_interval is None
    }
    if all(check.status == "not checked" for check in checks):
        gate_blockers[()] = "Nothing could be checked."
    tables = {"checks": pl.DataFrame([asdict(check) for check in checks], schema_overrides={"figure": pl.Float64})}
    if matrix.has_headline:
        names = [matrix.results.models[model] for model in matrix.order]
        tables["models"] = pl.DataFrame({"model": names, "score": matrix.sign * matrix.scores[matrix.order]})
    tables |= {name: table for outcome in outcomes for name, table in outcome.tables.items()}
    tables |= {name: made.table for name, made in subsets.items()}
    figures = {name: value for outcome in outcomes for name, value in outcome.figures.items()}
    figures |= {name: made.subset for name, made in subsets.items()}
    return LintResult(
        findings=(*warnings, *matrix.results.findings, *[RESULTS_INCOMPLETE] * matrix.is_incomplete, *notes),
        warnings=len(warnings),
        not_checked=sum(check.status == "not checked" for check in checks),
        metric=matrix.results.metric,
        is_share=matrix.is_share,
        lower_is_better=matrix.sign < 0,
        models=len(matrix.scores),
        items=None if matrix.values is None else len(matrix.values),
        tasks=len(matrix.task_names) or None,
        fingerprint=fingerprint,
        checks=checks,
        _tables=tables,
        _intervals=by_path,
        _confidence_sets={("checks", place, "status"): outcome.statuses for place, outcome in enumerate(outcomes)},
        _gate_blockers=gate_blockers,
        **figures,
        **matrix.results.account,
    )
