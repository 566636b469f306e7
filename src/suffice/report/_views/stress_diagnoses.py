"""The parts of a stress report that say where the model breaks."""

from collections.abc import Iterator

from suffice._base._format import number, percent
from suffice.report._chart_kinds import Axis, IntervalPlot
from suffice.report._page import Section, Table
from suffice.robustness._stress.messages import drop_span, span, written, written_drop
from suffice.robustness._stress.result import StressResult

_MOST_ROWS = 15


def diagnoses(result: StressResult) -> Iterator[Section]:
    for part in (_shifts, _columns, _stages, _slices, _flips, _timing):
        yield from part(result)


def _shifts(result: StressResult) -> Iterator[Section]:
    if shifts := [own for own in result.shifts if own.model == result.recommended]:
        names = [f"{own.by}: {own.group}" for own in shifts]
        values, low, high = ([getattr(own, name) for own in shifts] for name in ("value", "low", "high"))
        axis = Axis(result.metric, percent=not result.lower_is_better, zero=False)
        chart = IntervalPlot(
            "Real shift", f"{result.metric} in each group, with its interval.", names, values, low, high, axis
        )
        rows = [
            [
                name,
                f"{own.rows:,}",
                written(result, own.value),
                "reference"
                if own.drop is None and own.by == "time"
                else drop_span(result, own.drop_low, own.drop_high),
                ("-" if own.drop is None else own.status)
                + (", silently" if own.status == "broken" and own.noticed is False else ""),
            ]
            for name, own in zip(names, shifts, strict=True)
        ]
        caption = "Each period against the first, each site against the others, each domain against the table."
        yield Section("Real shift", [chart, Table(["Group", "Rows", result.metric, "Drop", "Status"], rows, caption)])


def _columns(result: StressResult) -> Iterator[Section]:
    if harms := [own for own in result.columns if own.model == result.recommended]:
        rows = [
            [
                own.column,
                own.change,
                written_drop(result, own.drop),
                drop_span(result, own.low, own.high),
                percent(own.failed_rate),
            ]
            for own in harms[:_MOST_ROWS]
        ]
        caption = "One column at a time, shuffled among the rows or emptied."
        yield Section(
            "Worst columns", [Table(["Column", "Change", "Drop", "Interval", "Failed"], rows, caption, 4, len(harms))]
        )


def _stages(result: StressResult) -> Iterator[Section]:
    if stages := [own for own in result.stages if own.model == result.recommended]:
        rows = [
            [
                own.stage,
                written_drop(result, own.drop),
                percent(own.failed_rate),
                f"at fault: {own.why}" if own.at_fault else "-",
            ]
            for own in stages
        ]
        caption = "What happens when each stage's own input is disturbed."
        yield Section("Pipeline stages", [Table(["Stage", "Drop", "Failed", "Finding"], rows, caption)])


def _slices(result: StressResult) -> Iterator[Section]:
    if slices := [own for own in result.slices if own.model == result.recommended]:
        rows = [
            [
                own.condition,
                own.under,
                f"{own.rows:,}",
                span(result, own.low, own.high),
                written(result, own.rest),
                "yes" if own.confirmed else "no",
            ]
            for own in slices
        ]
        caption = "Chosen on one half of the rows, and scored on the other."
        header = ["Slice", "Under", "Rows", "Score", "The rest", "Confirmed"]
        yield Section(
            "Worst slices", [Table(header, rows, caption, 3)], detail=not any(own.confirmed for own in slices)
        )


def _flips(result: StressResult) -> Iterator[Section]:
    if flips := [own for own in result.flips if own.model == result.recommended and own.flipped_share]:
        flips.sort(key=lambda own: -own.flipped_share)
        rows = [
            [
                own.column,
                percent(own.flipped_share),
                *(("another value",) * 2 if own.smallest is None else (number(own.smallest), number(own.median))),
            ]
            for own in flips[:_MOST_ROWS]
        ]
        caption = f"Changing one column of {flips[0].rows_tried:,} rows. Sizes are in the column's own units."
        grid = Table(["Column", "Rows flipped", "Smallest change", "Median change"], rows, caption, 3, len(flips))
        yield Section("Smallest changes that flip a decision", [grid])


def _timing(result: StressResult) -> Iterator[Section]:
    if result.settings.get("timing"):
        rows = [
            [
                own.model,
                number(own.rows_per_second),
                *(number(s and 1000 * s) for s in (own.latency_median, own.latency_slowest)),
            ]
            for own in result.timing
        ]
        header = ["Model", "Rows a second", "One row, ms", "Slowest, ms"]
        yield Section("Speed", [Table(header, rows, "Measured on this machine. These differ from run to run.")])
