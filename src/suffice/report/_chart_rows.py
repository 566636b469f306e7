"""Charts with a row for each label: bars and ranges."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from suffice._base._format import UNKNOWN, number, percent
from suffice.report._chart_kinds import Axis, Bars, IntervalPlot
from suffice.report._chart_layers import (
    LETTER_WIDTH,
    LINE_HEIGHT,
    Plot,
    Row,
    layer,
    pixel_y,
    shortened,
    texts,
    undrawn_note,
    vertical_rules,
    x_channel,
)
from suffice.report._chart_scales import Scale, drawable, fit_scale
from suffice.report._chart_styles import Look

MOST_ROWS = 60
_BAR = 18
_GAP = 9
_VALUE_ROOM = 52
_WIDEST_SIDE_LABEL = 210


@dataclass(frozen=True)
class _Rows:
    """Where the rows lie. Labels stand to their left if there is room, and otherwise above them."""

    labels: Sequence[str]
    thickness: int
    side: int
    width: int

    @classmethod
    def fit(cls, labels: Sequence[str], thickness: int, width: int) -> "_Rows":
        shown = [str(label) for label in labels[:MOST_ROWS]]
        side = int(LETTER_WIDTH * max(map(len, shown), default=0)) + 20
        side = side if side <= min(_WIDEST_SIDE_LABEL, width / 3) else 0
        return cls(shown, thickness, side, width - side - _VALUE_ROOM)

    @property
    def height(self) -> int:
        return len(self.labels) * self._pitch + _GAP

    @property
    def _pitch(self) -> int:
        return self.thickness + _GAP + (0 if self.side else LINE_HEIGHT + 2)

    def top(self, index: int) -> int:
        return (index + 1) * self._pitch - self.thickness

    def scale(self, axis: Axis, values: Sequence[float | None]) -> Scale:
        return fit_scale(axis, values, self.width, ticks=6 if self.width > 350 else 4)

    def plot(self, all_labels: int) -> Plot:
        """A plot that holds the labels."""
        room = self.side or self.width + _VALUE_ROOM - 12
        left, down = (-8, self.thickness / 2) if self.side else (0, -9)
        rows = [
            {"left": left, "top": self.top(index) + down, "text": shortened(label, room)}
            for index, label in enumerate(self.labels)
        ]
        # Vega cuts the end off a label past its limit, so the limit is only for unusually wide letters.
        labels = texts(rows, align="right" if self.side else "left", limit=1.2 * room, halo=not self.side)
        notes = [f"Showing the first {MOST_ROWS} of {all_labels:,}."] if all_labels > MOST_ROWS else []
        return Plot(self.width, self.height, labels, notes=notes)


def plot_bars(chart: Bars, width: int) -> Plot:
    lanes = 1 if chart.stacked else len(chart.series)
    rows = _Rows.fit(chart.labels, _BAR * lanes, width)
    spans = _spans(chart, len(rows.labels))
    ends = [span[1] for series in spans for span in series if span]
    if not ends:
        return Plot()
    scale = rows.scale(replace(chart.axis, zero=True), ends)
    plot = rows.plot(len(chart.labels))
    values: list[Row] = []
    for place, (name, series) in enumerate(zip(chart.series, spans, strict=True)):
        look, bars = Look(place), []
        for index, span in enumerate(series):
            top = rows.top(index) + (0 if chart.stacked else place * _BAR)
            start, end = (max(at, scale.low) for at in span or (0, 0))
            if span:
                bars.append({"x": start, "end": end, "top": top, "bottom": top + _BAR})
            text = _written(end, chart.axis) if span else UNKNOWN
            values.append({"left": scale.position(max(start, end)) + 5, "top": top + _BAR / 2, "text": text})
        marks = layer(bars).mark_rect(fill=look.fill, stroke="#fff", strokeWidth=0.5)
        plot.layers.append(marks.encode(x=x_channel(scale), x2="end:Q", y=pixel_y(), y2="bottom:Q"))
        plot.patterns += look.pattern
        if len(chart.series) > 1:
            plot.legend.append((name, look.bar_swatch()))
    if lanes == len(chart.series):
        plot.layers += texts(values, align="left")
    else:
        plot.notes += undrawn_note(sum(span is None for series in spans for span in series))
    return plot


def plot_ranges(chart: IntervalPlot, width: int) -> Plot:
    rows = _Rows.fit(chart.labels, 14, width)
    estimates = list(zip(chart.values, chart.low, chart.high, strict=True))[:MOST_ROWS]
    known = [value for estimate in estimates for value in estimate if drawable(value, chart.axis)]
    if not known:
        return Plot()
    scale = rows.scale(chart.axis, [*known, *chart.marks.values()])
    points, closed, unbounded, values = [], [], [], []
    for index, (value, low, high) in enumerate(estimates):
        top = rows.top(index) + rows.thickness / 2
        ends = [float(end) if drawable(end, chart.axis) else None for end in (low, high)]
        span = {
            "x": scale.low if ends[0] is None else ends[0],
            "end": scale.high if ends[1] is None else ends[1],
        }
        if None not in ends:
            closed.append(span | {"top": top})
        elif drawable(value, chart.axis) or ends != [None, None]:
            unbounded.append(span | {"top": top})
        if drawable(value, chart.axis):
            points.append({"x": float(value), "top": top})
        values.append({"left": rows.width + 8, "top": top, "text": _written(value, chart.axis)})
    plot, colour = rows.plot(len(chart.labels)), Look(0).colour
    place = {"x": x_channel(scale), "y": pixel_y()}
    plot.layers = [
        *vertical_rules(chart.marks, scale, rows.height),
        *plot.layers,
        layer(closed).mark_rule(color=colour, strokeWidth=2.5, strokeCap="round").encode(x2="end:Q", **place),
        layer(unbounded).mark_rule(color=colour, strokeWidth=1.5, strokeDash=[2, 3]).encode(x2="end:Q", **place),
        layer(points).mark_circle(color=colour, size=90, opacity=1).encode(**place),
        *texts(values, align="left"),
    ]
    if unbounded:
        plot.notes.append("A dotted interval runs to the edge where its end is unknown or off the scale.")
    return plot


def _spans(chart: Bars, count: int) -> list[list[tuple[float, float] | None]]:
    """Where each series' bars start and end. Positive and negative values stack away from zero."""
    reached: dict[tuple[int, bool], float] = {}
    spans: list[list[tuple[float, float] | None]] = []
    for values in chart.series.values():
        spans.append([])
        for index, value in enumerate(values[:count]):
            if not drawable(value, chart.axis):
                spans[-1].append(None)
                continue
            side = (index, bool(value < 0))
            start = reached.get(side, 0.0) if chart.stacked else 0.0
            reached[side] = start + float(value)
            spans[-1].append((start, reached[side]))
    return spans


def _written(value: float | None, axis: Axis) -> str:
    return percent(value) if axis.percent and drawable(value, replace(axis, log=False)) else number(value)
