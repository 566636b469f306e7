"""The page of raters' labels."""

from collections.abc import Callable

from suffice._base._format import format_interval, number, percent, pluralize
from suffice.report._chart_kinds import Axis, Bars, IntervalPlot, Line, Point, Scatter
from suffice.report._page import Block, Page, Paragraph, Section, Stat, Table, Tone
from suffice.validity._labels.result import RELIABLE, TENTATIVE, LabelsResult, reliability

Writer = Callable[[float | None], str]
_MOST_SHOWN = 30
_TONES: dict[str, Tone] = {"reliable": "good", "unreliable": "bad", "ranking reverses": "bad"}
_ERRORS = {
    "vote": "One vote",
    "majority": "Majority",
    "mean": "Mean rating",
    "dawid_skene": "Dawid-Skene",
    "worst_vote": "Worst vote",
}


def view(result: LabelsResult) -> Page:
    write: Writer = percent if result.level == "nominal" else number
    ceiling = result.ceiling
    measure = {"nominal": "accuracy", "ordinal": "rank correlation"}.get(result.level, "correlation")
    figures = [
        Stat("Alpha", number(result.alpha), format_interval(result.low, result.high, number)),
        Stat(
            "Noise ceiling",
            write(ceiling.value),
            f"{measure} against one vote; {format_interval(ceiling.low, ceiling.high, write)}",
        ),
        Stat(
            "Votes",
            f"{result.votes:,}",
            f"on {pluralize(result.items, 'item')}; {result.unanimous:,} unanimous, {result.ties:,} tied",
        ),
    ]
    parts = {
        "Agreement": _agreement(result),
        "Against the truth": _errors(result, write),
        "Raters": _raters(result, write),
        "Models under other labels": _models(result, write),
        "More items or more votes": _budget(result),
    }
    status = (
        "ranking reverses"
        if result.ranking and result.ranking.status == "reverses"
        else reliability(result.low, result.high)
    )
    sections = [Section(title, blocks) for title, blocks in parts.items() if blocks]
    return Page("Labels", status.capitalize(), _TONES.get(status, "open"), figures, sections)


def _agreement(result: LabelsResult) -> list[Block]:
    if result.agreement is None:
        return []
    text = f"Two votes on an item are equal {percent(result.agreement)} of the time. Agreement is not correctness."
    chart = IntervalPlot(
        "Krippendorff's alpha",
        "0 is agreement by chance, and 1 is perfect. The rules mark the usual thresholds.",
        ["Alpha"],
        [result.alpha],
        [result.low],
        [result.high],
        Axis(f"Alpha ({result.level})"),
        {"Tentative": TENTATIVE, "Reliable": RELIABLE},
    )
    return [
        Paragraph(text),
        Paragraph(f"What the ceiling assumes: {result.ceiling_assumes}"),
        *([] if result.alpha is None else [chart]),
    ]


def _errors(result: LabelsResult, write: Writer) -> list[Block]:
    rows = [
        [title, write(error.value), format_interval(error.low, error.high, write)]
        for name, title in _ERRORS.items()
        if (error := result.errors.get(name))
    ]
    return [Table(["Label", "Disagrees", "Interval"], rows)] if rows else []


def _raters(result: LabelsResult, write: Writer) -> list[Block]:
    worst = sorted(result.raters, key=lambda rater: -(rater.disagreement_low or 0))[:_MOST_SHOWN]
    if not worst:
        return []
    columns = {
        "Rater": [rater.rater for rater in worst],
        "Votes": [f"{rater.votes:,}" for rater in worst],
        "Against others": [write(rater.disagreement) for rater in worst],
    }
    if result.errors:
        columns["Against truth"] = [write(rater.error) for rater in worst]
    if worst[0].estimated_accuracy is not None:
        columns["Dawid-Skene accuracy"] = [percent(rater.estimated_accuracy) for rater in worst]
    chart = IntervalPlot(
        "Disagreement with the other raters",
        "A rater far to the right of the rest is careless, reads the task differently, or had harder items.",
        columns["Rater"],
        [rater.disagreement for rater in worst],
        [rater.disagreement_low for rater in worst],
        [rater.disagreement_high for rater in worst],
        Axis("Disagreement", percent=result.level == "nominal"),
    )
    grid = Table(list(columns), list(zip(*columns.values(), strict=True)), total_rows=len(result.raters))
    return [grid] if result.agreement is None else [grid, chart]


def _models(result: LabelsResult, write: Writer) -> list[Block]:
    if not result.models:
        return []
    names = list(result.models[0].scores)
    rows = [[model.model, *map(write, model.scores.values())] for model in result.models]
    measure = "Accuracy" if result.level == "nominal" else "Mean absolute error"
    blocks: list[Block] = [Table(["Model", *map(str.capitalize, names)], rows, f"{measure} against each labelling.", 5)]
    if (ranking := result.ranking) is None:
        return blocks
    changes = [
        [
            change.labels.capitalize(),
            number(change.kendall_tau),
            "stays" if change.leader_stays else "changes",
            f"{change.swapped_pairs:,}",
            f"{change.settled_pairs_lost:,}",
        ]
        for change in ranking.relabellings
    ]
    caption = (
        f"The {ranking.reference} settles {ranking.settled_pairs:,} of {pluralize(ranking.pairs, 'pair')}. Its leader "
        f"wins {percent(ranking.leader_keeps_first)} of redraws with one vote an item."
    )
    points = [Point(model.score or 0, model.scores["one vote"] or 0) for model in result.models]
    ends = [min(point.x for point in points), max(point.x for point in points)]
    x, y = (
        Axis(f"{measure}: {name}", percent=result.level == "nominal", zero=False) for name in (names[0], "one vote")
    )
    description = "Each point is a model. The ranking holds as far as the points rise from left to right."
    chart = Scatter(
        "Scores under two labellings", description, points, x, y, [Line("No change", ends, ends, dashed=True)]
    )
    return [
        *blocks,
        Table(["Labels", "Kendall's tau", "Leader", "Pairs swapped", "Settled pairs lost"], changes, caption),
        chart,
    ]


def _budget(result: LabelsResult) -> list[Block]:
    if result.budget is None:
        return []
    options = result.budget.options
    rows = [
        [
            str(option.votes),
            f"{option.items:,}",
            percent(option.label_error) if option.label_error >= 1e-4 else "under 0.01%",
            percent(round(option.chance, 6)),
        ]
        for option in options
    ]
    caption = (
        f"Each vote is taken to be wrong {percent(result.budget.vote_error)} of the time, independently, and then to "
        "favour the other model. This is for comparing two models, not for measuring one."
    )
    chart = Bars(
        "The chance that the better model wins",
        "Each bar spends the whole budget.",
        [f"{pluralize(option.votes, 'vote')} an item" for option in options],
        {"Chance": [option.chance for option in options]},
        Axis("Chance", percent=True),
    )
    return [Table(["Votes an item", "Items", "Label error", "Better model wins"], rows, caption), chart]
