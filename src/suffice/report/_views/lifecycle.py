"""The page of a model's replayed life."""

import polars as pl

from suffice._base._format import number
from suffice.report._chart_kinds import Axis, IntervalPlot, Line, Lines, Point, Scatter
from suffice.report._page import Page, Section, Stat, Table, Tone
from suffice.report._views import lifecycle_downstream, lifecycle_feedback
from suffice.robustness._lifecycle.messages import life_of, written
from suffice.robustness._lifecycle.result import LifecycleResult, PolicyLife

_ACTIONS: dict[str, tuple[str, Tone]] = {
    "keep": ("No retraining", "good"),
    "retrain": ("Retrain", "good"),
    "retire": ("Retire", "bad"),
}


def view(result: LifecycleResult) -> Page:
    advice = result.recommendation
    status, tone = _ACTIONS[advice.action]
    if advice.check != "confirmed":
        status, tone = "Did not hold" if advice.check == "refuted" else f"{status}, unconfirmed", "open"
    figures = [
        Stat("Chosen", advice.policy, f"on the rows before {advice.chosen_before:,}"),
        Stat(result.metric.capitalize(), written(result, result.loss), "on the later rows"),
        Stat("Saving a row", number(advice.saving), f"against {advice.against}"),
    ]
    sections = [
        Section("Timeline", _timeline(result)),
        _policies(result),
        *lifecycle_feedback.sections(result.selective, result.response, result.rounds),
        *lifecycle_downstream.sections(result.downstream),
    ]
    return Page("Lifecycle", status, tone, figures, sections, result.next_steps)


def _timeline(result: LifecycleResult) -> list[Lines | Scatter]:
    table, advice = result.table, result.recommendation
    x, y = (
        Axis("Row of the stream", zero=False),
        Axis(result.metric.capitalize(), percent=result.metric == "error rate"),
    )
    retraining = [own for own in result.policies if own.trigger != "never"]
    shown = ["never", advice.policy, min(retraining, key=lambda own: own.cost).policy]
    naive = min(result.baselines, key=lambda own: own.cost).policy

    def line(policy: str) -> Line:
        own = table.filter(pl.col("policy") == policy)
        return Line(policy, own["row"].to_list(), own["loss"].to_list(), dashed=policy == naive)

    marks = {"checked from here": advice.chosen_before} | ({} if result.shock is None else {"shock": result.shock})
    description = (
        "The loss in each period without retraining, under the chosen and the cheapest policy, and for the best "
        "naive rule."
    )
    charts: list[Lines | Scatter] = [
        Lines("Loss over time", description, list(map(line, dict.fromkeys([*shown, naive]))), x, y, marks)
    ]
    watchful = min((own for own in retraining if own.trigger == "alarm"), key=lambda own: own.cost).policy
    for policy in dict.fromkeys([advice.policy, watchful] if advice.action == "retrain" else [watchful]):
        points = [
            Point(own["row"], own["loss"], group=_event(own))
            for own in table.filter(pl.col("policy") == policy).iter_rows(named=True)
            if own["alarm"] or own["retrained"] or own["not_retrained"]
        ]
        if points:
            charts.append(
                Scatter(
                    f"Events under {policy}", "Its alarms and retrainings, on its loss.", points, x, y, [line(policy)]
                )
            )
    return charts


def _event(period: dict[str, bool]) -> str:
    events = {"alarm": "alarm", "retrained": "retrained", "not_retrained": "could not retrain"}
    return ", ".join(words for name, words in events.items() if period[name])


def _policies(result: LifecycleResult) -> Section:
    lives = sorted((*result.policies, *result.baselines), key=lambda own: own.cost)
    first = [life_of(result, name) for name in dict.fromkeys([result.recommendation.policy, "never"])]
    first += [own for own in result.baselines if own not in first]

    def row(own: PolicyLife) -> list[str]:
        recovery = "never" if own.recovery is None else f"{own.recovery:,}" if own.recovery else "no fall"
        shock = [] if result.shock is None else [written(result, own.depth), recovery]
        return [own.policy, written(result, own.loss), number(own.total_cost), f"{own.retrainings:,}", *shock]

    header = ["Policy", result.metric.capitalize(), "Total cost", "Refits"]
    header += [] if result.shock is None else ["Fall", "Back after"]
    caption = "Over the whole time in service: the choice, never and the naive rules, then the rest from the cheapest."
    caption += "" if result.shock is None else f" The fall and recovery are after row {result.shock:,}."
    values, low, high = ([getattr(own, name) for own in lives] for name in ("cost", "cost_low", "cost_high"))
    description = "The cost of a row, with an interval from long blocks of time. Paired savings are surer than these."
    chart = IntervalPlot("Cost", description, [own.policy for own in lives], values, low, high, Axis("Cost of a row"))
    rows = [row(own) for own in (*first, *(own for own in lives if own not in first))]
    return Section("Policies", [Table(header, rows, caption), chart])
