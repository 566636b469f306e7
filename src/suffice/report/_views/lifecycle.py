"""The page of a model's replayed life."""

import polars as pl

from suffice._base._format import number
from suffice.report._chart_kinds import Axis, IntervalPlot, Line, Lines, Point, Scatter
from suffice.report._page import Page, Section, Stat, Table, Tone
from suffice.report._views import lifecycle_downstream, lifecycle_feedback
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
        Stat(result.metric.capitalize(), result._format_loss(result.loss), "on the later rows"),
        Stat("Saving a row", number(advice.saving), f"against {advice.against}"),
    ]
    sections = [
        Section("Timeline", _timeline(result)),
        _policies(result),
        *lifecycle_feedback.sections(result.selective, result.response, result.rounds),
        *lifecycle_downstream.sections(result.downstream),
    ]
    return Page("Lifecycle", status, tone, figures, sections)


def _timeline(result: LifecycleResult) -> list[Lines | Scatter]:
    table, advice = result.table, result.recommendation
    x, y = (
        Axis("Row of the stream", zero=False),
        Axis(result.metric.capitalize(), percent=result.metric == "error rate"),
    )
    retraining = [entry for entry in result.policies if entry.trigger != "never"]
    shown = ["never", advice.policy, min(retraining, key=lambda entry: entry.cost).policy]
    naive = min(result.baselines, key=lambda entry: entry.cost).policy

    def line(policy: str) -> Line:
        periods = table.filter(pl.col("policy") == policy)
        return Line(policy, periods["row"].to_list(), periods["loss"].to_list(), dashed=policy == naive)

    marks = {"checked from here": advice.chosen_before} | ({} if result.shock is None else {"shock": result.shock})
    description = (
        "The loss in each period without retraining, under the chosen and the cheapest policy, and for the best "
        "naive rule."
    )
    charts: list[Lines | Scatter] = [
        Lines("Loss over time", description, list(map(line, dict.fromkeys([*shown, naive]))), x, y, marks)
    ]
    watchful = min((entry for entry in retraining if entry.trigger == "alarm"), key=lambda entry: entry.cost).policy
    for policy in dict.fromkeys([advice.policy, watchful] if advice.action == "retrain" else [watchful]):
        points = [
            Point(period["row"], period["loss"], group=_event(period))
            for period in table.filter(pl.col("policy") == policy).iter_rows(named=True)
            if period["alarm"] or period["retrained"] or period["not_retrained"]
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
    lives = sorted((*result.policies, *result.baselines), key=lambda entry: entry.cost)
    first = [result._policy(name) for name in dict.fromkeys([result.recommendation.policy, "never"])]
    first += [entry for entry in result.baselines if entry not in first]

    def row(entry: PolicyLife) -> list[str]:
        recovery = "never" if entry.recovery is None else f"{entry.recovery:,}" if entry.recovery else "no fall"
        shock = [] if result.shock is None else [result._format_loss(entry.depth), recovery]
        return [
            entry.policy,
            result._format_loss(entry.loss),
            number(entry.total_cost),
            f"{entry.retrainings:,}",
            *shock,
        ]

    header = ["Policy", result.metric.capitalize(), "Total cost", "Refits"]
    header += [] if result.shock is None else ["Fall", "Back after"]
    caption = "Over the whole time in service: the choice, never and the naive rules, then the rest from the cheapest."
    caption += "" if result.shock is None else f" The fall and recovery are after row {result.shock:,}."
    values, low, high = ([getattr(entry, name) for entry in lives] for name in ("cost", "cost_low", "cost_high"))
    description = "The cost of a row, with an interval from long blocks of time. Paired savings are more precise."
    chart = IntervalPlot(
        "Cost", description, [entry.policy for entry in lives], values, low, high, Axis("Cost of a row")
    )
    rows = [row(entry) for entry in (*first, *(entry for entry in lives if entry not in first))]
    return Section("Policies", [Table(header, rows, caption), chart])
