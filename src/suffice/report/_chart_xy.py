"""Charts with two numeric axes: lines and scatters."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, groupby, zip_longest

import altair as alt

from suffice.report._chart_kinds import Axis, Line, Lines, Point, Scatter
from suffice.report._chart_layers import (
    LETTER_WIDTH,
    LINE_HEIGHT,
    Plot,
    Row,
    layer,
    rule,
    shortened,
    texts,
    undrawn_note,
    vertical_rules,
    x_channel,
    y_channel,
)
from suffice.report._chart_scales import Scale, drawable, fit_scale
from suffice.report._chart_styles import DASHES, Look

MOST_POINTS = 3000
_MOST_MARKERS = 25
_AXIS_ROOM = 72


def plot_lines(chart: Lines, width: int) -> Plot:
    places = _line_places(chart.lines)
    known = sum(drawable(x, chart.x) and drawable(y, chart.y) for x, y in places)
    if not known:
        return Plot()
    xs = [*(x for x, _ in places), *chart.x_marks.values()]
    x, y = _scales(chart.x, xs, chart.y, [*_heights(chart.lines), *chart.y_marks.values()], width)
    plot = Plot(
        x.pixels,
        y.pixels,
        vertical_rules(chart.x_marks, x, y.pixels),
        notes=undrawn_note(len(places) - known),
    )
    for index, line in enumerate(chart.lines):
        _add_line(plot, line, Look(index), x, y, marked=not line.dashed or len(chart.lines) > 2)
    plot.layers += _horizontal_rules(chart.y_marks, x, y)
    return plot


def plot_scatter(chart: Scatter, width: int) -> Plot:
    points = [point for point in chart.points if drawable(point.x, chart.x) and drawable(point.y, chart.y)]
    if not points:
        return Plot()
    xs = [*(point.x for point in points), *(x for x, _ in _line_places(chart.lines))]
    x, y = _scales(chart.x, xs, chart.y, [*(point.y for point in points), *_heights(chart.lines)], width)
    plot = Plot(x.pixels, y.pixels, notes=undrawn_note(len(chart.points) - len(points)))
    groups: dict[str, list[Row]] = {point.group: [] for point in points}
    for point in _thinned_points(points, x, y):
        groups[point.group].append({"x": float(point.x), "y": float(point.y)})
    if len(points) > MOST_POINTS:
        plot.notes.append(f"Of {len(points):,} points, those that nearly coincide are drawn as one.")
    size, opacity = (70, 0.9) if len(points) <= 200 else (18, 0.55)
    for index, (name, rows) in enumerate(groups.items()):
        look = Look(index)
        marks = layer(rows).mark_point(shape=look.shape, color=look.colour, filled=True, size=size, opacity=opacity)
        plot.layers.append(marks.encode(x=x_channel(x), y=y_channel(y)))
        if name:
            plot.legend.append((name, look.point_swatch()))
    for index, line in enumerate(chart.lines, len(groups)):
        _add_line(plot, line, Look(index), x, y, marked=False)
    plot.layers += _labels([(p.label, x.position(p.x), y.pixels - y.position(p.y)) for p in points if p.label], x, y)
    return plot


def _line_places(lines: Sequence[Line]) -> list[tuple[float, float | None]]:
    return [place for line in lines for place in zip(line.x, line.y, strict=True)]


def _heights(lines: Sequence[Line]) -> Iterable[float | None]:
    return (value for line in lines for value in chain(line.y, line.low, line.high))


def _scales(
    x: Axis, xs: Iterable[float | None], y: Axis, ys: Iterable[float | None], width: int
) -> tuple[Scale, Scale]:
    wide = width > 400
    return fit_scale(x, xs, width - _AXIS_ROOM, ticks=7 if wide else 5), fit_scale(y, ys, 280 if wide else 230, ticks=5)


def _add_line(plot: Plot, line: Line, look: Look, x: Scale, y: Scale, *, marked: bool) -> None:
    rows = [
        {"x": float(at)} | {name: _known(value, y) for name, value in zip(("y", "low", "high"), values, strict=True)}
        for at, *values in zip_longest(line.x, line.y, line.low, line.high)
        if drawable(at, x.axis)
    ]
    rows = _thinned_line(sorted(rows, key=lambda row: row["x"] or 0), x)
    place = {"x": x_channel(x), "y": y_channel(y)}
    if len(line.low) and len(line.high):
        band = [row | {"low": None} if row["high"] is None else row for row in rows]
        area = layer(band).mark_area(color=look.colour, opacity=0.16, invalid="break-paths-show-domains")
        plot.layers.append(area.encode(x=x_channel(x), y=y_channel(y, "low"), y2="high:Q"))
    dashes = DASHES if line.dashed else (1, 0)
    path = layer(rows).mark_line(color=look.colour, strokeDash=dashes, invalid="break-paths-show-domains")
    plot.layers.append(path.encode(**place))
    markers = layer(_markers(rows, marked)).mark_point(shape=look.shape, color=look.colour, filled=True, opacity=1)
    plot.layers.append(markers.encode(size=alt.value(48), **place))
    if line.name:
        plot.legend.append((line.name, look.line_swatch(dashed=line.dashed, marked=marked)))


def _known(value: float | None, scale: Scale) -> float | None:
    return float(value) if drawable(value, scale.axis) else None


def _markers(rows: list[Row], marked: bool) -> list[Row]:
    """Evenly spaced points of a marked line, and any point between two gaps, which a line would hide."""
    runs = [list(run) for known, run in groupby(rows, key=lambda row: row["y"] is not None) if known]
    every = 1 if len(rows) <= _MOST_MARKERS else len(rows) // 8
    return [row for run in runs if marked or len(run) == 1 for row in run[::every]]


def _thinned_line(rows: list[Row], x: Scale) -> list[Row]:
    """At most a few rows for each column of pixels: its ends and its extremes."""
    if len(rows) <= x.pixels:
        return rows
    kept = []
    for _, group in groupby(rows, key=lambda row: int(x.position(row["x"]))):
        column = list(group)
        chosen = {0, len(column) - 1}
        for name, extreme in (("y", min), ("y", max), ("low", min), ("high", max)):
            if known := [(row[name], index) for index, row in enumerate(column) if row[name] is not None]:
                chosen.add(extreme(known)[1])
        kept += [column[index] for index in sorted(chosen)]
    return kept


def _thinned_points(points: list[Point], x: Scale, y: Scale) -> list[Point]:
    """One point of each group in each small square. Unlike a sample, this keeps every outlier."""
    if len(points) <= MOST_POINTS:
        return points
    places = [(x.position(point.x), y.position(point.y), point) for point in points]
    for side in (2, 3, 4, 6, 9, 14):
        kept = {(left // side, up // side, point.group, point.label): point for left, up, point in places}
        if len(kept) <= MOST_POINTS:
            break
    return list(kept.values())


def _horizontal_rules(marks: Mapping[str, float], x: Scale, y: Scale) -> list[alt.Chart]:
    tops = {name: y.pixels - y.position(at) for name, at in marks.items() if drawable(at, y.axis)}
    rules = [rule(0, top, x.pixels, top) for top in tops.values()]
    return rules + _labels([(name, x.pixels + 4, top - 8) for name, top in tops.items()], x, y)


def _labels(anchors: list[tuple[str, float, float]], x: Scale, y: Scale) -> list[alt.Chart]:
    """Each text beside its place, towards the middle, and moved up or down if that spot is taken."""
    taken: list[tuple[float, float, float]] = []
    rows: dict[str, list[Row]] = {"left": [], "right": []}
    leaders = []
    for name, left, top in anchors:
        rightwards = left < x.pixels / 2
        text = shortened(name, (x.pixels - left if rightwards else left) - 8)
        edge = left + 8 if rightwards else left - 8
        start, end = sorted((edge, edge + LETTER_WIDTH * len(text) * (1 if rightwards else -1)))
        busy = [other_top for other_start, other_end, other_top in taken if other_start < end and start < other_end]
        spots = [top + LINE_HEIGHT * step for step in sorted(range(-8, 9), key=abs)]
        inside = [spot for spot in spots if -10 <= spot <= y.pixels - 7]
        spot = next((spot for spot in inside if all(abs(spot - other) >= 13 for other in busy)), top)
        taken.append((start, end, spot))
        rows["left" if rightwards else "right"].append({"left": edge, "top": spot, "text": text})
        if spot != top:
            leaders.append(rule(left, top, edge, spot))
    return leaders + [text for align in rows for text in texts(rows[align], align=align, limit=x.pixels, halo=True)]
