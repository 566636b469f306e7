"""From a variance to a plan."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import polars as pl

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import number, percent, pluralize
from suffice._core._result import IntervalAt
from suffice.leaderboards._power.basis import Stated, VarianceModel
from suffice.leaderboards._power.result import Exact, PowerResult, Repeats
from suffice.stats._power import MOST_EXACT_DISAGREEMENTS, Design, mcnemar_gap, mcnemar_items, mcnemar_power

_CURVE = {"items": pl.Int64, "detectable_gap": pl.Float64, "power": pl.Float64}


def written(gap: float, is_share: bool) -> str:
    shown = number(100 * gap if is_share else gap)
    return f"{shown} point{'' if shown == '1' else 's'}" if is_share else shown


def run_power(basis: VarianceModel, stated: Stated) -> PowerResult:
    design, gap, size = basis.design, basis.gap, basis.size
    empty = PowerResult(
        verdict=f"Not estimable: {basis.unknown}.",
        design=basis.pairing,
        gap=gap,
        size=size,
        disagreement=basis.disagreement,
        models=basis.models,
        is_share=basis.is_share,
        findings=basis.findings,
        _tables={"curve": pl.DataFrame(schema=_CURVE)},
        **basis.account,
    )
    if basis.unknown:
        return empty
    if gap and design.variance(gap) * design.design_effect / gap**2 > 1e14:
        raise InputError("That gap needs more than 10^15 items. Check that --gap is in the units of the scores.")
    items = design.items(gap) if gap else None
    figures = _figures(basis, stated)
    intervals = {path: _interval(basis, figure) for path, figure in figures.items()} if basis.extremes else {}
    items_low, items_high = intervals["items",](design.confidence) if ("items",) in intervals else (None, None)
    exact = _exact(basis, stated, items)
    chance = figures.get(("exact", "power")) or figures.get(("power",))
    suffices = None
    if chance:
        ends = basis.extremes(design.confidence) if basis.extremes else ()
        answers = {chance(own) >= design.power for own in (design, *ends)}
        suffices = answers.pop() if len(answers) == 1 else None
    power = figures["power",](design) if ("power",) in figures else math.nan
    result = empty._replace(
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
        by_repeats=_by_repeats(basis),
        findings=(*basis.findings, *_findings(basis, items, exact)),
        _intervals=intervals,
        _tables={"curve": _curve(basis, stated, items)},
    )
    if result.suffices is False and exact and exact.power is not None and power >= design.power:
        result = result._replace(
            _gate_blockers=dict.fromkeys(
                [("power",), ("items",), ("detectable_gap",)],
                "the exact test falls short where the normal formula does not",
            )
        )
    if basis.extremes and basis.parts:
        result = result._replace(_gate_blockers={("by_repeats",): "The split of the variance has no interval."})
    return result._replace(verdict=_verdict(result, design.power))


def _detectable(basis: VarianceModel, design: Design, size: int | None = None) -> float | None:
    size = size or basis.size
    gap = design.detectable_gap(size) if size else None
    return None if gap and basis.is_share and gap > 1 else gap


def _has_exact(basis: VarianceModel, items: int | None) -> bool:
    is_plain = basis.disagreement is not None and basis.design.cluster_size is None
    return is_plain and max(items or 0, basis.size or 0) * basis.design.spread <= MOST_EXACT_DISAGREEMENTS


def _figures(basis: VarianceModel, stated: Stated) -> dict[tuple[str | int, ...], Callable[[Design], float]]:
    """Each figure as a function of the design, so that the variance's interval carries over to it."""
    gap, size, level, wanted = basis.gap, basis.size, stated.confidence, stated.power
    figures: dict[tuple[str | int, ...], Callable[[Design], float]] = {
        ("variance",): lambda own: own.variance(gap or 0) * own.design_effect / basis.design.design_effect,
        ("design_effect",): lambda own: own.design_effect,
    }
    if basis.disagreement is not None:
        figures["disagreement",] = lambda own: own.spread * own.design_effect / basis.design.design_effect
    exact = _has_exact(basis, basis.design.items(gap) if gap else None)
    if gap:
        figures["items",] = lambda own: own.items(gap)
        figures["clusters",] = lambda own: own.items(gap) / (own.cluster_size or 1)
        if exact:
            figures["exact", "items"] = lambda own: mcnemar_items(own.spread, gap, level, wanted)
    if size:
        figures["detectable_gap",] = lambda own: _detectable(basis, own) or math.nan
        if exact:
            figures["exact", "detectable_gap"] = lambda own: mcnemar_gap(size, own.spread, level, wanted) or math.nan
    if size and gap and stated.gap:
        figures["power",] = lambda own: own.power_at(size, gap)
        if exact:
            figures["exact", "power"] = lambda own: mcnemar_power(size, own.spread, gap, level)
    return figures


def _interval(basis: VarianceModel, figure: Callable[[Design], float]) -> IntervalAt:
    def interval(confidence: float) -> tuple[float, float]:
        ends = np.array(
            [figure(own) for own in (basis.design, *(basis.extremes(confidence) if basis.extremes else ()))]
        )
        return float(ends.min()), float(ends.max())

    return interval


def _exact(basis: VarianceModel, stated: Stated, items: int | None) -> Exact | None:
    if not _has_exact(basis, items):
        return None
    gap, size, share, level = basis.gap, basis.size, basis.design.spread, stated.confidence
    return Exact(
        items=mcnemar_items(share, gap, level, stated.power) if gap else None,
        detectable_gap=mcnemar_gap(size, share, level, stated.power) if size else None,
        power=mcnemar_power(size, share, stated.gap, level) if size and stated.gap else None,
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


def _curve(basis: VarianceModel, stated: Stated, items: int | None) -> pl.DataFrame:
    anchors = [count for count in (items, basis.size) if count]
    sizes = np.unique(np.geomspace(max(min(anchors) / 4, 2), max(anchors) * 4, 30).round()).astype(int).tolist()
    design = basis.design
    rows = [(n, _detectable(basis, design, n), design.power_at(n, stated.gap) if stated.gap else None) for n in sizes]
    return pl.DataFrame(rows, _CURVE, orient="row").fill_nan(None)


def _findings(basis: VarianceModel, items: int | None, exact: Exact | None) -> list[Finding]:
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


def _verdict(result: PowerResult, wanted: float) -> str:
    exact, size = result.exact, result.size
    at_hand = pluralize(size or 0, "item")
    smallest = exact.detectable_gap if exact else result.detectable_gap
    reach = f"a gap of {written(smallest, result.is_share)} or more" if smallest else "no gap"
    if result.gap is None or result.items is None:
        test = " by the exact test" if exact else ""
        return f"{at_hand} can detect {reach}{test}, with {percent(wanted)} power."
    needs = pluralize(result.items, "item") + (" for each model" if result.design == "unpaired" else "")
    needs += f" in {pluralize(result.clusters, 'cluster')}" if result.clusters else ""
    needs += f" ({exact.items:,} by the exact test)" if exact and exact.items else ""
    plan = f"gap of {written(result.gap, result.is_share)} needs {needs} for {percent(wanted)} power"
    if size is None:
        return f"A {plan}."
    if result.power is None:
        return f"A {plan}; {at_hand} can detect {reach}."
    answer = {True: "enough", False: "not enough", None: "borderline"}[result.suffices]
    chance = (exact.power if exact else result.power) or 0
    shown = "over 99.9%" if chance > 0.999 else percent(round(chance, 3))
    return f"A test set of {at_hand} is {answer}, at {shown} power: a {plan}."
