"""Reading the results, running every check, and putting the outcomes together."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import polars as pl

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import join_names, pluralize
from suffice.tables._results.columns import spelled_alike
from suffice.tables._results.read import Shape, opened, shaped
from suffice.tables._results.request import Layout
from suffice.tables._results.shapes import Battles, Board, ItemScores
from suffice.validity._lint import gaming, headroom, items, submissions, subsets, tasks
from suffice.validity._lint.bench import NEEDS_ITEMS, ScoreMatrix, bench_of
from suffice.validity._lint.card import check_card, read_card
from suffice.validity._lint.columns import item_columns, model_facts
from suffice.validity._lint.outcome import Outcome, unchecked
from suffice.validity._lint.power import check_power
from suffice.validity._lint.request import ONE_POINT, LintOptions
from suffice.validity._lint.result import Check, LintResult

_NO_INTERVAL = "That figure has no interval. Gate on a top-level figure that has one, or on warnings."


def run_lint(table: Any, request: LintOptions, common: Mapping[str, Any]) -> LintResult:
    card, layout = read_card(request.card), Layout.among(common)
    given = _read(table, layout, request)
    bench = bench_of(given, layout.unit)
    gap, facts = _gap(bench, request.gap), model_facts(bench.results, request)
    scored = given if isinstance(given, ItemScores) else None
    content = item_columns(scored, request.content, "--content") if scored else []
    fingerprint = _fingerprint(scored, content, layout, request) if scored else None
    offered = item_columns(scored, request.options, "--options") if scored else []
    counts = sum((own.is_not_null().to_numpy() for own in offered), np.zeros(1))
    levels = headroom.levels_of(bench, request, float((1 / counts[counts > 0]).mean()) if counts.any() else None)
    outcomes = [
        check_power(bench, gap, request.confidence),
        headroom.check_saturation(bench, levels),
        headroom.check_baseline(bench, levels, request.confidence),
        headroom.check_trend(bench, levels, facts.years, gap),
        tasks.check_metric(bench, card.standard_metric),
        tasks.check_headline(bench, gap, request.level),
        tasks.check_dimensions(bench, request),
        items.check_uninformative(bench),
        items.check_duplicates(scored, content, bool(layout.item)),
        items.check_discrimination(bench, request.level),
        submissions.check_copies(bench),
        submissions.check_plausibility(bench, levels, facts.published, request.level),
        submissions.check_similarity(bench),
        *_gaming(given, request, layout),
        *check_card(card, fingerprint),
    ]
    made = subsets.make_subsets(bench, facts.families, request)
    notes = [*facts.findings, *[Finding("no-subsets", subsets.NEEDS)] * bool(scored and not made)]
    result = _assembled(bench, outcomes, notes)
    return result._replace(
        fingerprint=fingerprint,
        _tables={**result._tables, **{name: chosen for name, (_, chosen) in made.items()}},
        **{name: subset for name, (subset, _) in made.items()},
    )


def _read(table: Any, layout: Layout, request: LintOptions) -> Shape:
    reader, layout = opened(table, layout)
    reserved = [name for option, patterns in request.columns.items() for name in reader.table.select(patterns, option)]
    results = shaped(reader, replace(layout, reserved=reserved))
    about_items = [option for option in request.columns if option not in ("--date", "--family", "--published")]
    if about_items and not isinstance(results, ItemScores):
        raise InputError(f"{about_items[0]} needs {NEEDS_ITEMS}, which {results.source} does not have. Leave it out.")
    return results if isinstance(results, Board) else results.noting(*spelled_alike(results.models))


def _gap(bench: ScoreMatrix, gap: float | None) -> float | None:
    has_points = bench.is_share or isinstance(bench.results, Battles)
    if gap is not None and (gap < 1e-6 if has_points else gap < 1e-30):
        raise InputError("--gap is too small to detect. Give the least gain that matters, such as 0.01.")
    if gap is not None and has_points and gap >= 1:
        raise InputError("--gap must be under 1, as the scores are fractions. One point is 0.01, or 1%.")
    return ONE_POINT if gap is None and has_points else gap


def _fingerprint(scored: ItemScores, content: list[pl.Series], layout: Layout, request: LintOptions) -> str:
    columns = [scored.items] if items.has_ids(scored, bool(layout.item)) else []
    columns += content
    for patterns in (request.label or layout.truth, request.position, request.options):
        columns += item_columns(scored, patterns, "--label")
    return items.fingerprint(columns or [scored.items])


def _gaming(results: Shape, request: LintOptions, layout: Layout) -> list[Outcome]:
    if isinstance(results, ItemScores):
        return gaming.check_gaming(results, request, layout.truth)
    skipped = [unchecked(code, NEEDS_ITEMS) for code in ("answer-position", "answer-length", "leaky-metadata")]
    return [gaming.check_sides(results, request.level), *skipped[1:]] if isinstance(results, Battles) else skipped


def _assembled(bench: ScoreMatrix, outcomes: list[Outcome], notes: list[Finding]) -> LintResult:
    checks = tuple(outcome.check for outcome in outcomes)
    warnings = [
        Finding(check.code, check.message, "warning", {"figure": check.figure}, outcome.examples)
        for outcome, check in zip(outcomes, checks, strict=True)
        if check.status == "warning"
    ]
    intervals = {name: interval for outcome in outcomes for name, interval in outcome.intervals.items()}
    gate_blockers: dict[tuple[str | int, ...], str] = {
        ("checks", place, "figure"): _NO_INTERVAL for place in range(len(checks))
    }
    of_power = ("underpowered", "power", "items_needed", "detectable_gap")
    gate_blockers |= {(name,): _NO_INTERVAL for name in of_power if name not in intervals}
    if bench.doubt:
        gate_blockers[()] = bench.doubt
    if all(check.status == "not checked" for check in checks):
        gate_blockers[()] = "Nothing could be checked."
    tables = {"checks": pl.DataFrame([asdict(check) for check in checks], schema_overrides={"figure": pl.Float64})}
    if bench.has_headline:
        names = [bench.results.models[model] for model in bench.order]
        tables["models"] = pl.DataFrame({"model": names, "score": bench.sign * bench.scores[bench.order]})
    figures = {name: value for outcome in outcomes for name, value in outcome.figures.items()}
    return LintResult(
        verdict=_verdict(checks),
        findings=(*warnings, *bench.results.findings, *notes),
        warnings=len(warnings),
        not_checked=sum(check.status == "not checked" for check in checks),
        metric=bench.results.metric,
        is_share=bench.is_share,
        lower_is_better=bench.sign < 0,
        models=len(bench.scores),
        items=None if bench.values is None else len(bench.values),
        tasks=len(bench.task_names) or None,
        checks=checks,
        _tables=tables | {name: table for outcome in outcomes for name, table in outcome.tables.items()},
        _intervals={(name,): interval for name, interval in intervals.items()},
        _gate_blockers=gate_blockers,
        **figures,
        **bench.results.account,
    )


def _verdict(checks: tuple[Check, ...]) -> str:
    warned = [check.code for check in checks if check.status == "warning"]
    ran = sum(check.status != "not checked" for check in checks)
    rest = f"; {len(checks) - ran} more lack their input." if ran < len(checks) else "."
    if not ran:
        return "Nothing could be checked: every check lacks its input."
    if not warned:
        return f"No fault was found in {pluralize(ran, 'check')}{rest}"
    return f"The benchmark has {pluralize(len(warned), 'warning')} in {pluralize(ran, 'check')}: {join_names(warned)}{rest}"
