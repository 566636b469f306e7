"""The page of a transfer."""

import polars as pl

from suffice._base._format import number, percent
from suffice.leaderboards._transfer.result import TransferResult, format_difference, format_level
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
        [section for section in sections if section.blocks],
    )


def _axis(result: TransferResult, title: str) -> Axis:
    return Axis(title + (" (%)" if result.unit == "percent" else ""), percent=result.unit == "fraction", zero=False)


def _figures(result: TransferResult) -> list[Stat]:
    drop = "n/a" if result.mean_drop is None else format_difference(result.mean_drop, result.unit)
    figures = [
        Stat("Mean drop", drop, f"slope {number(result.slope, 4)}"),
        Stat("Ordering", number(result.kendall_tau), "Kendall tau-b; 1 is the same order"),
    ]
    if prediction := result.prediction:
        note = result._format_interval(prediction.low, prediction.high) + (
            f", for {prediction.model}" if prediction.model else ""
        )
        note += "" if prediction.observed is None else f"; it scored {format_level(prediction.observed, result.unit)}"
        figures.append(Stat("On your data", format_level(prediction.value, result.unit), note))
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
            row["model"],
            format_level(row["benchmark"], result.unit),
            format_level(row["predicted"], result.unit),
            result._format_interval(row["low"], row["high"]) + (" (extrapolated)" if row.get("extrapolated") else ""),
            *([format_level(row["deployment"], result.unit)] if "deployment" in row else []),
        ]
        for row in models.head(_SHOWN).iter_rows(named=True)
    ]
    header = ["Model", "Benchmark", "Expected", "Interval", *(["Scored"] if "deployment" in models.columns else [])]
    return [Table(header, rows, caption, total_rows=models.height)] if rows else []


def _of_line(result: TransferResult) -> list[Section]:
    models, drawn, prediction = result.table, result.tables["line"].drop_nulls("predicted"), result.prediction
    known = models.drop_nulls("deployment")
    shown = known.filter(pl.col("outlier") | (pl.int_range(pl.len()) % (known.height // _MOST_POINTS + 1) == 0))
    points = [
        Point(
            row["benchmark"],
            row["deployment"],
            row["model"] if row["outlier"] and len(result.outliers) <= 3 else "",
            "Outlier" if row["outlier"] else "Model",
        )
        for row in shown.iter_rows(named=True)
    ]
    if prediction and prediction.value is not None and prediction.benchmark is not None:
        points.append(Point(prediction.benchmark, prediction.value, "Prediction", "Prediction"))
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
        [result._format_interval(band.start, band.end), number(band.models), percent(band.coverage)]
        for band in result.coverage_by_score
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
    strata = sorted(result.strata, key=lambda stratum: -stratum.share)[:_SHOWN]
    shares = {
        "Your cases": [stratum.share for stratum in strata],
        "Benchmark": [stratum.benchmark_share for stratum in strata],
    }
    mixes = Bars(
        "The two mixes",
        "Kinds that are common for you and rare in the benchmark cost precision.",
        [stratum.name for stratum in strata],
        shares,
        Axis("Share", percent=True),
        stacked=False,
    )
    return [
        Section("Models", [*_grid(result, models, caption), chart]),
        Section("Kinds of case", [mixes] if strata else [], True),
    ]
