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
    if shifts := [shift for shift in result.shifts if shift.model == result.recommended]:
        names = [f"{shift.by}: {shift.group}" for shift in shifts]
        values, low, high = ([getattr(shift, name) for shift in shifts] for name in ("value", "low", "high"))
        axis = Axis(result.metric, percent=not result.lower_is_better, zero=False)
        chart = IntervalPlot(
            "Real shift", f"{result.metric} in each group, with its interval.", names, values, low, high, axis
        )
        rows = [
            [
                name,
                f"{shift.rows:,}",
                written(result, shift.value),
                "reference"
                if shift.drop is None and shift.by == "time"
                else drop_span(result, shift.drop_low, shift.drop_high),
                ("-" if shift.drop is None else shift.status)
                + (", silently" if shift.status == "broken" and shift.noticed is False else ""),
            ]
            for name, shift in zip(names, shifts, strict=True)
        ]
        caption = "Each period against the first, each site against the others, each domain against the table."
        yield Section("Real shift", [chart, Table(["Group", "Rows", result.metric, "Drop", "Status"], rows, caption)])


def _columns(result: StressResult) -> Iterator[Section]:
    if harms := [harm for harm in result.columns if harm.model == result.recommended]:
        rows = [
            [
                harm.column,
                harm.change,
                written_drop(result, harm.drop),
                drop_span(result, harm.low, harm.high),
                percent(harm.failed_rate),
            ]
            for harm in harms[:_MOST_ROWS]
        ]
        caption = "One column at a time, shuffled among the rows or emptied."
        yield Section(
            "Worst columns", [Table(["Column", "Change", "Drop", "Interval", "Failed"], rows, caption, 4, len(harms))]
        )


def _stages(result: StressResult) -> Iterator[Section]:
    if stages := [stage for stage in result.stages if stage.model == result.recommended]:
        rows = [
            [
                stage.stage,
                written_drop(result, stage.drop),
                percent(stage.failed_rate),
                f"at fault: {stage.why}" if stage.at_fault else "-",
            ]
            for stage in stages
        ]
        caption = "What happens when each stage's own input is disturbed."
        yield Section("Pipeline stages", [Table(["Stage", "Drop", "Failed", "Finding"], rows, caption)])


def _slices(result: StressResult) -> Iterator[Section]:
    if slices := [slice_ for slice_ in result.slices if slice_.model == result.recommended]:
        rows = [
            [
                slice_.condition,
                slice_.under,
                f"{slice_.rows:,}",
                span(result, slice_.low, slice_.high),
                written(result, slice_.rest),
                "yes" if slice_.confirmed else "no",
            ]
            for slice_ in slices
        ]
        caption = "Chosen on one half of the rows, and scored on the other."
        header = ["Slice", "Under", "Rows", "Score", "The rest", "Confirmed"]
        yield Section(
            "Worst slices", [Table(header, rows, caption, 3)], detail=not any(slice_.confirmed for slice_ in slices)
        )


def _flips(result: StressResult) -> Iterator[Section]:
    if flips := [flip for flip in result.flips if flip.model == result.recommended and flip.flipped_share]:
        flips.sort(key=lambda flip: -flip.flipped_share)
        rows = [
            [
                flip.column,
                percent(flip.flipped_share),
                *(("another value",) * 2 if flip.smallest is None else (number(flip.smallest), number(flip.median))),
            ]
            for flip in flips[:_MOST_ROWS]
        ]
        caption = f"Changing one column of {flips[0].rows_tried:,} rows. Sizes are in the column's own units."
        grid = Table(["Column", "Rows flipped", "Smallest change", "Median change"], rows, caption, 3, len(flips))
        yield Section("Smallest changes that flip a decision", [grid])


def _timing(result: StressResult) -> Iterator[Section]:
    if result.settings.get("timing"):
        rows = [
            [
                timing.model,
                number(timing.rows_per_second),
                *(number(s and 1000 * s) for s in (timing.latency_median, timing.latency_slowest)),
            ]
            for timing in result.timing
        ]
        header = ["Model", "Rows a second", "One row, ms", "Slowest, ms"]
        yield Section("Speed", [Table(header, rows, "Measured on this machine. These differ from run to run.")])
