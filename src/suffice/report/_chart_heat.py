"""Heat maps. Columns that do not fit side by side continue in a panel below."""

import math
import textwrap
from collections.abc import Sequence
from dataclasses import replace

import altair as alt
import numpy as np
from markupsafe import Markup

from suffice._base._format import number, percent, printable
from suffice.report._chart_kinds import Heat
from suffice.report._chart_layers import LETTER_WIDTH, LINE_HEIGHT, Plot, Row, layer, pixel_y, shortened, texts
from suffice.report._chart_rows import MOST_ROWS
from suffice.report._chart_scales import drawable
from suffice.report._chart_styles import GRID

_MOST_COLUMNS = 40
_CELL_HEIGHT = 24
_NARROWEST_CELL, _WIDEST_CELL = 40, 130
_WIDEST_SIDE_LABEL = 210
_LONGEST_HEADING = 130
# One hue that only darkens, so the order survives any colour blindness, and grey print.
_RAMP = np.array([(240, 246, 251), (133, 187, 222), (0, 114, 178), (8, 44, 84)])


def plot_heat(chart: Heat, width: int) -> Plot:
    labels, columns = list(map(str, chart.rows[:MOST_ROWS])), list(map(str, chart.columns[:_MOST_COLUMNS]))
    axis = replace(chart.axis, log=False)
    values = [
        [max(float(value), 0.0) if drawable(value, axis) else None for value in row[: len(columns)]]
        for row in chart.values[: len(labels)]
    ]
    if not (known := [value for row in values for value in row if value is not None]):
        return Plot()
    most = max(known) or 1.0
    side = min(int(LETTER_WIDTH * max(map(len, labels))) + 14, _WIDEST_SIDE_LABEL)
    side = side if side <= width / 3 else 0
    room = width - side - 8
    longest = max((len(text) for row in chart.texts for text in row), default=0)
    fitting = int(room // np.clip(LETTER_WIDTH * longest + 12, _NARROWEST_CELL, _WIDEST_CELL))
    across = math.ceil(len(columns) / math.ceil(len(columns) / fitting))
    cell = min(room // across, _WIDEST_CELL)
    names: list[Row] = []
    cells: list[Row] = []
    plot = Plot(cell * across)
    for start in range(0, len(columns), across):
        _add_headings(plot, columns[start : start + across], cell)
        for label, row, shown in zip(labels, values, chart.texts, strict=False):
            plot.height += 0 if side else LINE_HEIGHT + 4
            left, down = (-8, _CELL_HEIGHT / 2) if side else (0, -8)
            names.append({"left": left, "top": plot.height + down, "text": shortened(label, side or room)})
            cells += [
                _cell(place * cell, plot.height, cell, None if value is None else value / most, text)
                for place, (value, text) in enumerate(zip(row[start : start + across], shown[start:], strict=False))
            ]
            plot.height += _CELL_HEIGHT
        plot.height += 14 * (start + across < len(columns))
    plot.layers += [*_cell_layers(cells), *texts(names, align="right" if side else "left", limit=1.2 * (side or room))]
    plot.legend = _legend(chart, max(known))
    for what, shown_count, count in (
        ("rows", len(labels), len(chart.rows)),
        ("columns", len(columns), len(chart.columns)),
    ):
        plot.notes += [f"Showing the first {shown_count} of {count:,} {what}."] if count > shown_count else []
    return plot


def _add_headings(plot: Plot, columns: Sequence[str], cell: int) -> None:
    """Level if each fits on two lines, and otherwise upright."""
    letters = int((cell - 4) / LETTER_WIDTH)
    wrapped = [textwrap.wrap(printable(name), letters, break_long_words=False) for name in columns]
    if all(len(lines) <= 2 and all(len(line) <= letters for line in lines) for lines in wrapped):
        plot.height += LINE_HEIGHT * max(map(len, wrapped)) + 4
        rows = [
            {"left": (place + 0.5) * cell, "top": plot.height - 10 - LINE_HEIGHT * up, "text": line}
            for place, lines in enumerate(wrapped)
            for up, line in enumerate(reversed(lines))
        ]
        plot.layers += texts(rows, align="center")
        return
    names = [shortened(name, _LONGEST_HEADING) for name in columns]
    plot.height += int(LETTER_WIDTH * max(map(len, names))) + 6
    rows = [{"left": (place + 0.5) * cell, "top": plot.height - 6, "text": name} for place, name in enumerate(names)]
    plot.layers += [layer.encode(angle=alt.value(270)) for layer in texts(rows, align="left")]


def _shade(share: float) -> tuple[str, str]:
    """A fill, and whichever of black and white stands out more against it: always by 4.5 to 1."""
    channels = np.rint([np.interp(share, np.linspace(0, 1, len(_RAMP)), channel) for channel in _RAMP.T]).astype(int)
    luminance = ((channels / 255 + 0.055) / 1.055) ** 2.4 @ [0.2126, 0.7152, 0.0722]
    return "#{:02x}{:02x}{:02x}".format(*channels), "#000" if luminance > 0.179 else "#fff"


def _cell(left: int, top: int, width: int, share: float | None, text: str) -> Row:
    fill, ink = ("#fff", "#000") if share is None else _shade(share)
    box = {"start": left, "end": left + width, "upper": top, "lower": top + _CELL_HEIGHT, "fill": fill, "ink": ink}
    return box | {"left": left + width / 2, "top": top + _CELL_HEIGHT / 2 + 1, "text": shortened(text, width - 4)}


def _cell_layers(cells: Sequence[Row]) -> list[alt.Chart]:
    boxes = layer(cells).mark_rect(stroke=GRID, strokeWidth=1)
    left, fill = alt.X("start:Q", scale=None, axis=None), alt.Fill("fill:N", scale=None)
    return [
        boxes.encode(x=left, x2="end:Q", y=pixel_y("upper"), y2="lower:Q", fill=fill),
        *(layer.encode(color=alt.Color("ink:N", scale=None)) for layer in texts(cells, align="center")),
    ]


def _legend(chart: Heat, most: float) -> list[tuple[str, Markup]]:
    written = percent if chart.axis.percent else number
    steps = {0.0: f"{chart.axis.title}: {written(0)} or less"}
    steps |= {share: written(share * most) for share in (0.5, 1.0) if most}
    swatch = Markup('<svg width="18" height="14" aria-hidden="true"><rect width="18" height="14" fill="{}"/></svg>')
    return [(name, swatch.format(_shade(share)[0])) for share, name in steps.items()]
