"""The page of a transfer."""

import polars as pl

from suffice._base._format import number, percent, pluralize
from suffice.leaderboards._transfer.result import TransferResult
from suffice.leaderboards._transfer.sample_size import distance, level
from suffice.report._chart_kinds import Axis, Bars, IntervalPlot, Line, Point, Scatter
from suffice.report._page import Block, Page, Section, Stat, Table, Tone

_STATUS: dict[bool | None, tuple[str, Tone]] = {
    True: ("Meets the goal", "good"),
    False: ("Misses the goal", "bad"),
    None: ("", "open"),
}
_SHOWN = 25
_MOST_POINTS = 2_000


def view(result: TransferResult) -> Page:
    sections = _of_line(result) if result.uncovered is None else _of_mix(result)
    return Page(
        "Transfer",
        *_STATUS[result.meets_goal],
        _figures(result),
        [own for own in sections if own.blocks],
        _steps(result),
    )


def _span(result: TransferResult, low: float | None, high: float | None) -> str:
    return "unbounded" if low is None or high is None else f"{level(low, result.unit)} to {level(high, result.unit)}"


def _axis(result: TransferResult, title: str) -> Axis:
    return Axis(title + (" (%)" if result.unit == "percent" else ""), percent=result.unit == "fraction", zero=False)


def _figures(result: TransferResult) -> list[Stat]:
    drop = "n/a" if result.mean_drop is None else distance(result.mean_drop, result.unit)
    figures = [
        Stat("Mean drop", drop, f"slope {number(result.slope, 4)}"),
        Stat("Ordering", number(result.kendall_tau), "Kendall tau-b; 1 is the same order"),
    ]
    if guess := result.prediction:
        note = _span(result, guess.low, guess.high) + (f", for {guess.model}" if guess.model else "")
        note += "" if guess.observed is None else f"; it scored {level(guess.observed, result.unit)}"
        figures.append(Stat("On your data", level(guess.value, result.unit), note))
    if result.uncovered is None:
        return [*figures, Stat("Coverage", percent(result.coverage), "of models left out were in their interval")]
    return [
        *figures,
        Stat(
            "Effective items",
            number(result.effective_sample_size),
            f"{percent(result.uncovered)} of your cases uncovered",
        ),
    ]


def _grid(result: TransferResult, models: pl.DataFrame, caption: str = "") -> list[Block]:
    rows = [
        [
            own["model"],
            level(own["benchmark"], result.unit),
            level(own["predicted"], result.unit),
            _span(result, own["low"], own["high"]) + (" (extrapolated)" if own.get("extrapolated") else ""),
            *([level(own["deployment"], result.unit)] if "deployment" in own else []),
        ]
        for own in models.head(_SHOWN).iter_rows(named=True)
    ]
    header = ["Model", "Benchmark", "Expected", "Interval", *(["Scored"] if "deployment" in models.columns else [])]
    return [Table(header, rows, caption, total_rows=models.height)] if rows else []


def _of_line(result: TransferResult) -> list[Section]:
    models, drawn, guess = result.table, result.tables["line"].drop_nulls("predicted"), result.prediction
    known = models.drop_nulls("deployment")
    shown = known.filter(pl.col("outlier") | (pl.int_range(pl.len()) % (known.height // _MOST_POINTS + 1) == 0))
    points = [
        Point(
            own["benchmark"],
            own["deployment"],
            own["model"] if own["outlier"] and len(result.outliers) <= 3 else "",
            "Outlier" if own["outlier"] else "Model",
        )
        for own in shown.iter_rows(named=True)
    ]
    if guess and guess.value is not None and guess.benchmark is not None:
        points.append(Point(guess.benchmark, guess.value, "Prediction", "Prediction"))
    x = drawn["benchmark"].to_list()
    lines = [
        Line("Expected", x, drawn["predicted"].to_list(), drawn["low"].to_list(), drawn["high"].to_list()),
        Line("No drop", x[:1] + x[-1:], x[:1] + x[-1:], dashed=True),
    ]
    chart = Scatter(
        "Your data against the benchmark",
        f"Each point is a model. The band around the {result.method} fit is where a new one should fall.",
        points,
        _axis(result, "Benchmark"),
        _axis(result, "Your data"),
        lines if x else [],
    )
    bands = [
        [_span(result, own.start, own.end), number(own.models), percent(own.coverage)]
        for own in result.coverage_by_score
    ]
    return [
        Section("Level and ordering", [chart]),
        Section(
            "Models yet to be scored", _grid(result, models.filter(pl.col("deployment").is_null()).drop("deployment"))
        ),
        Section("Outliers", _grid(result, known.filter("outlier"), "Each is predicted from the other models."), True),
        Section("Coverage", [Table(["Benchmark score", "Models", "In their interval"], bands)] if bands else [], True),
    ]


def _of_mix(result: TransferResult) -> list[Section]:
    models = result.table.sort(
        "benchmark", descending=not result.settings.get("lower_is_better"), nulls_last=True, maintain_order=True
    )
    top = models.head(_SHOWN)
    marks = {} if result.goal is None else {"Goal": result.goal}
    names, *scores = (top[name].to_list() for name in ("model", "predicted", "low", "high"))
    chart = IntervalPlot(
        "Scores on your mix",
        "Models stand in the benchmark's order.",
        names,
        scores[0],
        scores[1],
        scores[2],
        _axis(result, "Score"),
        marks,
    )
    leader = {True: "stays the best", False: "is overtaken", None: "is not shown to be the best"}[result.leader_holds]
    caption = f"The benchmark's best model {leader} on your mix." if models.height > 1 else ""
    strata = sorted(result.strata, key=lambda own: -own.share)[:_SHOWN]
    shares = {"Your cases": [own.share for own in strata], "Benchmark": [own.benchmark_share for own in strata]}
    mixes = Bars(
        "The two mixes",
        "Kinds that are common for you and rare in the benchmark cost precision.",
        [own.name for own in strata],
        shares,
        Axis("Share", percent=True),
        stacked=False,
    )
    return [
        Section("Models", [*_grid(result, models, caption), chart]),
        Section("Kinds of case", [mixes] if strata else [], True),
    ]


def _steps(result: TransferResult) -> list[str]:
    steps = []
    if result.prediction is None:
        steps.append("Give --predict, a model's name or benchmark score, for what it would score on your data.")
    elif result.goal is None:
        steps.append("Give --goal, the score that you need, to see whether this evidence settles it.")
    if result.labels_needed is None:
        remedy = (
            "Use `suffice power` with the variance of one case's score" if result.uncovered is None else "Give --margin"
        )
        return [*steps, f"{remedy} for the number of labels that would settle it."]
    aim = (
        "that has an 80% chance of deciding the goal, if the prediction is right"
        if result.margin is None
        else f"that measures it to within {distance(result.margin, result.unit)}"
    )
    return [
        *steps,
        f"Label {pluralize(result.labels_needed, 'case')} of your own, drawn at random, and score the model: {aim}.",
    ]
