"""The page of a ranking."""

from suffice._base._format import UNKNOWN, format_gap, format_interval, number, percent, pluralize
from suffice.leaderboards._rank.result import Cheapest, Choices, ModelRank, Pair, RankResult
from suffice.report._chart_kinds import Axis, IntervalPlot
from suffice.report._page import Page, Paragraph, Section, Stat, Table, Tone

_MOST_ROWS = 200
_MOST_CHARTED = 30


def view(result: RankResult) -> Page:
    sections = [_scores(result)]
    if result.pairs:
        sections.append(_gaps(result))
    if result.cost_winners:
        sections.append(_costs(result))
    if result.cheapest:
        sections.append(_cheapest(result, result.cheapest))
    if result.choices:
        sections.append(_choices(result.choices))
    status, tone = _status(result)
    return Page("Ranking", status, tone, _figures(result), sections)


def _status(result: RankResult) -> tuple[str, Tone]:
    if len(result.models) == 1:
        return "One model", "open"
    if result.models[0].rank is None:
        return "Not comparable", "bad"
    if result._leaves_out_failures:
        return "Not settled", "open"
    if result.choices and result.choices.status != "survives":
        return "Depends on the analysis" if result.choices.status == "reverses" else "Not settled", "open"
    return ("Clear winner", "good") if result.could_be_first == 1 else ("No clear winner", "open")


def _figures(result: RankResult) -> list[Stat]:
    figures = []
    if winner := result.winner:
        figures.append(Stat("Best score", result._format(winner.score), winner.model))
        note = (
            "needs about 100 items or clusters, and some spread"
            if winner.corrected is None
            else format_interval(winner.low, winner.high, result._format)
        )
        figures.append(Stat("Corrected for selection", result._format(winner.corrected), note))
    if len(result.models) > 1:
        figures.append(Stat("Could be first", f"{result.could_be_first:,}", f"of {len(result.models):,} models"))
    if result.items:
        unit = {"battles": "Battles", "tasks": "Tasks"}.get(result.shape, "Items")
        figures.append(
            Stat(unit, f"{result.items:,}", f"in {pluralize(result.clusters, 'cluster')}" if result.clusters else "")
        )
    return figures


def _scores(result: RankResult) -> Section:
    shown, level = result.models[:_MOST_CHARTED], percent(result.settings.get("confidence", 0.95))
    names = [entry.model for entry in shown]
    which = f"The first {len(shown)} models'" if len(shown) < len(result.models) else "Each model's"
    title = result.metric + (" (lower is better)" if result.lower_is_better else "")
    mean = {"items": ", over all items pooled", "tasks": ", with each task counting alike"}.get(
        result.average or "", ""
    )
    scores = IntervalPlot(
        "Scores",
        f"{which} score with its {level} interval. Intervals can overlap where a paired gap is clear.",
        names,
        [entry.score for entry in shown],
        [entry.low for entry in shown],
        [entry.high for entry in shown],
        Axis(title, percent=result.is_share, zero=False),
    )
    ranks = IntervalPlot(
        "Plausible ranks",
        f"{which} rank. With {level} confidence, every true rank lies in its range.",
        names,
        [entry.rank for entry in shown],
        [entry.rank_low for entry in shown],
        [entry.rank_high for entry in shown],
        Axis("Rank", zero=False),
    )
    extras = [name for name in ("items", "failed") if len({getattr(entry, name) for entry in result.models}) > 1]
    if "failed" not in extras and result.models[0].failed:
        extras.append("failed")
    header = ["Rank", "Model", "Score", "Interval", "Ranks", *map(str.capitalize, extras)]
    rows = [
        [*_row(result, entry), *(number(getattr(entry, name)) for name in extras)]
        for entry in result.models[:_MOST_ROWS]
    ]
    grid = Table(
        header,
        rows,
        f"Metric: {title}{mean if result._task_count > 1 else ''}. Ranks are those that the evidence leaves plausible.",
        terminal_rows=10,
        total_rows=len(result.models),
    )
    return Section("Models", [grid, scores, ranks] if len(shown) > 1 else [grid, scores])


def _row(result: RankResult, entry: ModelRank) -> list[str]:
    ranks = f"{entry.rank_low:,}" + (f" to {entry.rank_high:,}" if entry.rank_high != entry.rank_low else "")
    return [
        number(entry.rank),
        entry.model,
        result._format(entry.score),
        format_interval(entry.low, entry.high, result._format),
        ranks,
    ]


def _gaps(result: RankResult) -> Section:
    best = result.models[0].model
    pairs = [pair for pair in result.pairs if pair.a == best]
    scale, unit = (100, ", in points") if result.is_share else (1, "")

    def row(pair: Pair) -> list[str]:
        gap, low, high = (UNKNOWN if v is None else number(scale * v) for v in (pair.difference, pair.low, pair.high))
        p = UNKNOWN if pair.p is None else "under 0.001" if pair.p < 0.001 else number(pair.p, 2)
        return [pair.b, gap, "not estimable" if pair.low is pair.high is None else f"{low} to {high}", p]

    caption = f"{best} minus each other model{unit}. From {result.method}"
    caption += ", adjusted for all the pairs." if len(result.models) > 2 else "."
    grid = Table(["Against", "Gap", "Interval", "p"], list(map(row, pairs[:_MOST_ROWS])), caption, 5, len(pairs))
    return Section("Gaps", [grid])


def _costs(result: RankResult) -> Section:
    rows = [
        [
            f"{number(winner.from_ratio)} to {number(winner.to_ratio)}"
            if winner.to_ratio
            else f"{number(winner.from_ratio)} and up",
            winner.model,
        ]
        for winner in result.cost_winners
    ]
    caption = "The cost of a missed positive, counted in false alarms. These are the winners on this test set only."
    return Section("Who is cheapest", [Table(["Cost ratio", "Cheapest model"], rows, caption)])


def _cheapest(result: RankResult, cheapest: Cheapest) -> Section:
    scores, rows, is_past = {entry.model: entry.score for entry in result.models}, [], False
    for name, cost in cheapest.costs.items():
        status = "yes" if name == cheapest.model else "could be" if name in cheapest.unsettled else "no"
        rows.append([name, number(cost), result._format(scores[name]), "costs more" if is_past else status])
        is_past |= name == cheapest.model
    header = ["Model", "Mean cost", "Score", f"Within {format_gap(cheapest.margin, result.is_share)} of the best"]
    caption = "From the cheapest up. More items would settle those that could be within the margin."
    return Section("Cost", [Table(header, rows[:_MOST_ROWS], caption, terminal_rows=10, total_rows=len(rows))])


def _choices(choices: Choices) -> Section:
    labels = [", ".join(f"{name} {value}" for name, value in analysis.choice.items()) for analysis in choices.analyses]
    values, low, high = (
        [getattr(analysis, name) for analysis in choices.analyses] for name in ("advantage", "low", "high")
    )
    description = f"The advantage of {choices.a} over {choices.b} in each analysis, in that analysis's units."
    chart = IntervalPlot("Every analysis", description, labels, values, low, high, Axis("Advantage"), {"no gap": 0})
    rows = [
        [name, number(v), f"{number(a)} to {number(b)}"]
        for name, v, a, b in zip(labels, values, low, high, strict=True)
    ]
    summary = (
        f"{percent(choices.share_for_a)} of the analyses favour {choices.a} beyond chance, and "
        f"{percent(choices.share_for_b)} favour {choices.b}. They share items, so those are no probabilities; for all "
        f"of them together, p is {number(choices.p, 2)}."
    )
    summary += f" The choice of {choices.most_influential} matters most." if choices.most_influential else ""
    return Section("Other analyses", [Paragraph(summary), chart, Table(["Analysis", "Advantage", "Interval"], rows)])
