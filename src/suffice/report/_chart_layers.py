"""The pieces that charts are built from.

Users' text is only ever a data value or a title: never a field name, an expression or a scale's domain.
"""

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import altair as alt
from markupsafe import Markup

from suffice._base._format import pluralize, printable
from suffice.report._chart_scales import Scale, drawable
from suffice.report._chart_styles import MUTED

Row = dict[str, Any]
FONT_SIZE = 12
LINE_HEIGHT = 15
LETTER_WIDTH = 6.5
"""An estimate, in pixels."""


@dataclass
class Plot:
    """A chart's layers at one size, and what goes around them. Without layers there is nothing to draw."""

    width: int = 0
    height: int = 0
    layers: list[alt.Chart] = field(default_factory=list)
    legend: list[tuple[str, Markup]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    patterns: str = ""


def layer(rows: Sequence[Row]) -> alt.Chart:
    # Inline values, unlike a dataframe, are not held to Altair's limit of 5,000 rows.
    return alt.Chart({"values": list(rows)})


def x_channel(scale: Scale, name: str = "x") -> alt.X:
    return alt.X(f"{name}:Q", scale=_scale(scale), axis=_axis(scale), stack=None)


def y_channel(scale: Scale, name: str = "y") -> alt.Y:
    return alt.Y(f"{name}:Q", scale=_scale(scale), axis=_axis(scale), stack=None)


def pixel_y(name: str = "top") -> alt.Y:
    """A field that holds pixels from the top."""
    return alt.Y(f"{name}:Q", scale=None, axis=None, stack=None)


def texts(rows: Sequence[Row], *, align: Any, limit: float = 0, halo: bool = False) -> list[alt.Chart]:
    """Each row's `text`, at `left` and `top` in pixels. A halo keeps it legible over other marks."""
    outlines: list[Row] = [{"stroke": "#fff", "strokeWidth": 3, "strokeJoin": "round"}] if halo else []
    left = alt.X("left:Q", scale=None, axis=None)
    return [
        layer(rows).mark_text(align=align, limit=limit, **outline).encode(x=left, y=pixel_y(), text="text:N")
        for outline in [*outlines, {}]
        if rows
    ]


def vertical_rules(marks: Mapping[str, float], scale: Scale, height: int) -> list[alt.Chart]:
    """A rule at each mark. The names stand above the plot, one to a line, so that none collide."""
    layers = []
    places = sorted((scale.position(at), name) for name, at in marks.items() if drawable(at, scale.axis))
    for line, (left, name) in enumerate(reversed(places)):
        top = -LINE_HEIGHT * (line + 0.7)
        text = shortened(name, scale.pixels)
        half = LETTER_WIDTH * len(text) / 2
        label = {"left": min(max(left, half), scale.pixels - half), "top": top, "text": text}
        layers += [
            rule(left, top + 7, left, height),
            *texts([label], align="center", limit=scale.pixels, halo=True),
        ]
    return layers


def rule(x: float, y: float, x2: float, y2: float) -> alt.Chart:
    """A dotted line between two places in pixels."""
    dotted = layer([{}]).mark_rule(color=MUTED, strokeDash=[3, 3])
    chart: alt.Chart = dotted.encode(x=alt.value(x), y=alt.value(y), x2=alt.value(x2), y2=alt.value(y2))
    return chart


def shortened(text: str, pixels: float) -> str:
    """`text` cut in the middle to fit, since long names tend to differ at their ends."""
    text, most = printable(text), max(int(pixels / LETTER_WIDTH), 5)
    return text if len(text) <= most else f"{text[: most // 2]}\u2026{text[-((most - 1) // 2) :]}"


def undrawn_note(count: int) -> list[str]:
    reason = "unknown, infinite or off the scale"
    return [f"Not drawn: {pluralize(count, 'value')} ({reason})."] if count else []


def _scale(scale: Scale) -> alt.Scale:
    return alt.Scale(type="log" if scale.axis.log else "linear", domain=[scale.low, scale.high], nice=False)


def _axis(scale: Scale) -> alt.Axis:
    sizes = [abs(tick) for tick in scale.ticks if tick]
    extreme = max(sizes, default=1) >= 1e9 or min(sizes, default=1) < 1e-5
    plain_format = ".10~e" if extreme else ",.12~r"
    title = textwrap.wrap(printable(scale.axis.title), int(scale.pixels / LETTER_WIDTH), max_lines=3)
    return alt.Axis(title=title or None, values=scale.ticks, format=",.10~%" if scale.axis.percent else plain_format)
