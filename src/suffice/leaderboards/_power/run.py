"""From a variance to a plan."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._core._result import IntervalAt
from suffice.leaderboards._as_given import as_given
from suffice.leaderboards._power.result import ExactTest, PowerResult, Repeats
from suffice.leaderboards._power.variance import PowerOptions, VarianceModel
from suffice.stats._power import MOST_EXACT_DISAGREEMENTS, Design, mcnemar_gap, mcnemar_items, mcnemar_power

_CURVE = {"items": pl.Int64, "detectable_gap": pl.Float64, "power": pl.Float64}


def run_power(basis: VarianceModel, options: PowerOptions) -> PowerResult:
    design, gap = basis.design, basis.gap
    build = partial(
        PowerResult,
        design=basis.pairing,
        gap=gap,
        size=basis.size,
        disagreement=basis.disagreement,
        models=basis.models,
        is_share=basis.is_share,
        **basis.account,
    )
    if basis.unknown:
        return build(findings=basis.findings, _unknown=basis.unknown, _tables={"curve": pl.DataFrame(schema=_CURVE)})
    if gap and design.variance(gap) * design.design_effect / gap**2 > 1e14:
        raise InputError("That gap needs more than 10^15 items. Check that --gap is in the units of the scores.")
    items = design.items(gap) if gap else None
    figures = _figures(basis, options)
    intervals = {path: _interval(basis, figure) for path, figure in figures.items()}
    items_low, items_high = intervals["items",](design.confidence) if gap and basis.extremes else (None, None)
    by_repeats = _by_repeats(basis)
    if not basis.extremes:
        for at, plan in enumerate(by_repeats):
            intervals |= as_given(("by_repeats", at), plan, "items", "detectable_gap")
    exact = _exact(basis, options, items)
    suffices = _suffices(basis, figures.get(("exact", "power")) or figures.get(("power",)))
    power = figures["power",](design) if ("power",) in figures else math.nan
    blockers: dict[tuple[str | int, ...], str] = {}
    if suffices is False and exact and exact.power is not None and power >= design.power:
        reason = "the exact test falls short where the normal formula does not"
        blockers |= dict.fromkeys([("power",), ("items",), ("detectable_gap",)], reason)
    if basis.extremes and basis.parts:
        blockers["by_repeats",] = "The split of the variance has no interval."
    return build(
        items=items,
        items_low=items_low,
        items_high=items_high,
        clusters=round(items / design.cluster_size) if items and design.cluster_size else None,
        detectable_gap=_detectable(basis, design),
        power=None if math.isnan(power) else power,
        suffices=suffices,
        exact=exact,
        variance=design.variance(gap or 0),
        design_effect=design.design_effect,
        by_repeats=by_repeats,
        findings=(*basis.findings, *_findings(basis, items, exact)),
        _wanted_power=design.power,
        _intervals=intervals,
        _gate_blockers=blockers,
        _tables={"curve": _curve(basis, options, items)},
    )


def _suffices(basis: VarianceModel, power_of: Callable[[Design], float] | None) -> bool | None:
    """Whether the power is enough. None unless the answer is the same over the variance's whole interval."""
    if power_of is None:
        return None
    design = basis.design
    ends = basis.extremes(design.confidence) if basis.extremes else ()
    answers = {power_of(end) >= design.power for end in (design, *ends)}
    return answers.pop() if len(answers) == 1 else None


def _detectable(basis: VarianceModel, design: Design, size: int | None = None) -> float | None:
    size = size or basis.size
    gap = design.detectable_gap(size) if size else None
    return None if gap and basis.is_share and gap > 1 else gap


def _has_exact(basis: VarianceModel, items: int | None) -> bool:
    is_plain = basis.disagreement is not None and basis.design.cluster_size is None
    return is_plain and max(items or 0, basis.size or 0) * basis.design.spread <= MOST_EXACT_DISAGREEMENTS


def _figures(basis: VarianceModel, options: PowerOptions) -> dict[tuple[str | int, ...], Callable[[Design], float]]:
    """Each figure as a function of the design, so that a measured variance's interval carries over to it."""
    gap, size, level, wanted = basis.gap, basis.size, options.confidence, options.power
    figures: dict[tuple[str | int, ...], Callable[[Design], float]] = {
        ("variance",): lambda design: design.variance(gap or 0) * design.design_effect / basis.design.design_effect,
        ("design_effect",): lambda design: design.design_effect,
    }
    if basis.disagreement is not None:
        figures["disagreement",] = lambda design: design.spread * design.design_effect / basis.design.design_effect
    exact = _has_exact(basis, basis.design.items(gap) if gap else None)
    if gap:
        figures["items",] = lambda design: design.items(gap)
        figures["clusters",] = lambda design: design.items(gap) / (design.cluster_size or 1)
        if exact:
            figures["exact", "items"] = lambda design: mcnemar_items(design.spread, gap, level, wanted)
    if size:
        figures["detectable_gap",] = lambda design: _detectable(basis, design) or math.nan
        if exact:
            figures["exact", "detectable_gap"] = lambda design: (
                mcnemar_gap(size, design.spread, level, wanted) or math.nan
            )
    if size and gap and options.gap:
        figures["power",] = lambda design: design.power_at(size, gap)
        if exact:
            figures["exact", "power"] = lambda design: mcnemar_power(size, design.spread, gap, level)
    return figures


def _interval(basis: VarianceModel, figure: Callable[[Design], float]) -> IntervalAt:
    def interval(confidence: float) -> tuple[float, float]:
        ends = np.array(
            [figure(design) for design in (basis.design, *(basis.extremes(confidence) if basis.extremes else ()))]
        )
        return float(ends.min()), float(ends.max())

    return interval


def _exact(basis: VarianceModel, options: PowerOptions, items: int | None) -> ExactTest | None:
    if not _has_exact(basis, items):
        return None
    gap, size, share, level = basis.gap, basis.size, basis.design.spread, options.confidence
    return ExactTest(
        items=mcnemar_items(share, gap, level, options.power) if gap else None,
        detectable_gap=mcnemar_gap(size, share, level, options.power) if size else None,
        power=mcnemar_power(size, share, options.gap, level) if size and options.gap else None,
    )


def _by_repeats(basis: VarianceModel) -> tuple[Repeats, ...]:
    if basis.parts is None:
        return ()
    (between, within), now = basis.parts, basis.design
    plans = []
    for repeats in (1, 2, 4, 8, 16):
        spread = between + within / repeats
        design = replace(now, spread=spread, design_effect=1 + (now.design_effect - 1) * now.spread / spread)
        items = design.items(basis.gap) if basis.gap else None
        plans.append(Repeats(repeats=repeats, items=items, detectable_gap=_detectable(basis, design)))
    return tuple(plans)


def _curve(basis: VarianceModel, options: PowerOptions, items: int | None) -> pl.DataFrame:
    anchors = [count for count in (items, basis.size) if count]
    sizes = np.unique(np.geomspace(max(min(anchors) / 4, 2), max(anchors) * 4, 30).round()).astype(int).tolist()
    design = basis.design
    rows = [(n, _detectable(basis, design, n), design.power_at(n, options.gap) if options.gap else None) for n in sizes]
    return pl.DataFrame(rows, _CURVE, orient="row").fill_nan(None)


def _findings(basis: VarianceModel, items: int | None, exact: ExactTest | None) -> list[Finding]:
    findings = []
    if exact is None and min(filter(None, [items, basis.size])) < 100:
        message = "With fewer than about 100 items the normal formula is optimistic. Treat its figures as a floor."
        findings.append(Finding("few-items", message, "warning"))
    if basis.design.cluster_size is None:
        message = "Items are taken to be independent. If they come in related groups, more are needed: give "
        findings.append(
            Finding("independent-items", message + ("--cluster." if basis.models else "--cluster-size and --icc."))
        )
    return findings
