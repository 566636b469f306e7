"""The page of a corrected judge."""

from suffice._base._format import format_interval, number, percent, pluralize
from suffice.report._chart_kinds import Axis, IntervalPlot, Line, Lines
from suffice.report._page import Block, Page, Paragraph, Section, Stat, Table, Tone
from suffice.validity._judge.result import JudgeResult

_MOST_SHOWN = 40


def view(result: JudgeResult) -> Page:
    limit = (
        "" if result.gain_limit is None else f"; at most {number(result.labels * result.gain_limit)} with this judge"
    )
    figures = [
        Stat("Corrected", number(result.estimate), format_interval(result.low, result.high)),
        Stat("Raw judge", number(result.judge_mean), f"bias {number(result.bias.value)}"),
        Stat("Worth in labels", f"{result.effective_labels:,.0f}", f"from {result.labels:,}{limit}"),
    ]
    sections = [
        Section("The estimate", _estimate(result)),
        Section("The judge against people", _biases(result)),
        *_models(result),
        *_plan(result),
    ]
    tone: Tone = "bad" if result._has("labels-not-random") else "open"
    status = "Not estimable" if result.low is None else "In doubt" if tone == "bad" else "Corrected"
    return Page("Judge", status, tone, figures, sections)


def _estimate(result: JudgeResult) -> list[Block]:
    if result.estimate is None:
        return [Paragraph("Without human labels, the judge's bias is unknown.")]
    alone = result.human_only
    chart = IntervalPlot(
        "With and without the judge",
        "Both intervals are for the mean that people would give. The rule marks the judge's own mean.",
        ["Corrected", "Human labels alone"],
        [result.estimate, alone.value],
        [result.low, alone.low],
        [result.high, alone.high],
        Axis("The first side's share" if result.are_battles else "Mean score", zero=False),
        {} if result.judge_mean is None else {"Raw judge": result.judge_mean},
    )
    return [chart]


def _biases(result: JudgeResult) -> list[Block]:
    biases = {"Position bias" if result.are_battles else "Bias": result.bias, "Length bias": result.length_bias}
    rows = [[name, number(bias.value), format_interval(bias.low, bias.high)] for name, bias in biases.items() if bias]
    text = (
        f"The scores are equal on {percent(result.agreement)} of labelled rows, with a correlation of "
        f"{number(result.correlation)}."
    )
    text = text if result.agreement is not None else "No row has both scores."
    if result.are_battles:
        text += (
            f" Ties aside, the judge picks the first side {percent(result.judge_picks_first)} of the time, and "
            f"people {percent(result.humans_pick_first)}."
        )
    return [Paragraph(text), Table(["Judge minus people", "Value", "Interval"], rows)]


def _models(result: JudgeResult) -> list[Section]:
    if not result.models:
        return []
    what, shown = "Win rate" if result.are_battles else "Score", result.models[:_MOST_SHOWN]
    chart = IntervalPlot(
        f"Corrected {what.lower()}s",
        "Each model is corrected by its own labels, and each interval is for that model alone.",
        [model.model for model in shown],
        [model.estimate for model in shown],
        [model.low for model in shown],
        [model.high for model in shown],
        Axis(what, zero=False),
    )
    rows = [
        [
            model.model,
            number(model.estimate),
            format_interval(model.low, model.high),
            number(model.judge_mean),
            f"{model.labels:,}",
            f"{model.effective_labels:,.0f}",
        ]
        for model in result.models
    ]
    settled = [pair for pair in result.pairs if (pair.low or 0) > 0 or (pair.high or 0) < 0]
    pairs = [
        [pair.a, pair.b, number(pair.difference), format_interval(pair.low, pair.high), number(pair.judge_difference)]
        for pair in (settled or result.pairs)[:_MOST_SHOWN]
    ]
    caption = (
        f"Settled: {len(settled):,} of {pluralize(len(result.pairs), 'pair')}. "
        "The intervals hold for all pairs at once."
    )
    table = Table(
        ["Model", "Against", "Difference", "Interval", "Raw judge"], pairs, caption, 5, len(settled or result.pairs)
    )
    return [
        Section("Models", [Table(["Model", what, "Interval", "Raw judge", "Labels", "Worth"], rows), chart]),
        *([Section("Differences", [table])] if pairs else []),
    ]


def _plan(result: JudgeResult) -> list[Section]:
    if result.plan is None or len(curve := result.plan.curve) < 2:
        return []
    labels = [step.labels for step in curve]
    chart = Lines(
        "What more labels would buy",
        "The expected width of the interval, as more rows of this table are labelled.",
        [
            Line("With the judge", labels, [step.width for step in curve]),
            Line("Human labels alone", labels, [step.width_without_judge for step in curve], dashed=True),
        ],
        Axis("Human labels"),
        Axis("Width"),
        y_marks={"Wanted": result.plan.width},
    )
    return [Section("More labels", [chart], detail=True)]
