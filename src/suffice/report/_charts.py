"""Charts to inline SVG, through Altair and vl-convert."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import altair as alt
import vl_convert
from markupsafe import Markup, escape

from suffice._base._format import printable
from suffice.report._chart_heat import plot_heat
from suffice.report._chart_kinds import Bars, Chart, Heat, IntervalPlot, Lines, Scatter
from suffice.report._chart_layers import FONT_SIZE, Plot
from suffice.report._chart_rows import plot_bars, plot_ranges
from suffice.report._chart_styles import GRID, INK, MUTED
from suffice.report._chart_xy import plot_lines, plot_scatter

WIDE, NARROW = 700, 320

_CONFIG = {
    "aria": False,
    # vl-convert carries Liberation Sans, so layout is the same on every machine. Arial has its widths.
    "font": "Liberation Sans, Arial, Helvetica, sans-serif",
    "view": {"stroke": None},
    "text": {"color": INK, "fontSize": FONT_SIZE, "baseline": "middle"},
    "axis": {
        "domain": False,
        "ticks": False,
        "gridColor": GRID,
        "labelColor": MUTED,
        "labelFontSize": FONT_SIZE,
        "labelFlush": False,
        "labelOverlap": "parity",
        "labelSeparation": 6,
        "labelPadding": 7,
        "titleColor": INK,
        "titleFontSize": FONT_SIZE,
        "titleFontWeight": "normal",
        "titlePadding": 8,
    },
}
_TAG = re.compile(r"<[^>]+>")
_ID = re.compile(r'(?<= id=")[^"]+|(?<=url\(#)[^)]+')
_LONG_DECIMAL = re.compile(r"(?<=\d\.\d\d)\d+(?![\de])")
_NAMESPACE = re.compile(r' xmlns(?::xlink)?="[^"]*"')


@dataclass(frozen=True)
class Drawing:
    """A chart drawn twice, since one SVG scaled down to a phone has text too small to read."""

    wide: Markup
    narrow: Markup
    legend: Sequence[tuple[str, Markup]]
    """Each series' name and swatch. The page lays these out, so that long names wrap."""
    notes: Sequence[str]


def draw(chart: Chart, id_prefix: str) -> Drawing:
    """Draw a chart. Its ids start with `id_prefix`, which no other chart on the page may share."""
    wide = _plot(chart, WIDE)
    if not wide.layers:
        return Drawing(Markup(), Markup(), (), ["There is nothing to draw."])
    legend = [(name, _tidied(swatch, f"{id_prefix}-key{index}")) for index, (name, swatch) in enumerate(wide.legend)]
    return Drawing(
        wide=_tidied(_svg(wide, chart.description), f"{id_prefix}-wide"),
        narrow=_tidied(_svg(_plot(chart, NARROW), chart.description), f"{id_prefix}-narrow"),
        legend=legend,
        notes=wide.notes,
    )


def _plot(chart: Chart, width: int) -> Plot:
    match chart:
        case Bars():
            return plot_bars(chart, width)
        case IntervalPlot():
            return plot_ranges(chart, width)
        case Heat():
            return plot_heat(chart, width)
        case Lines():
            return plot_lines(chart, width)
        case Scatter():
            return plot_scatter(chart, width)
    raise TypeError(f"{type(chart).__name__} is not a kind of chart that can be drawn.")


def _svg(plot: Plot, description: str) -> str:
    layered = alt.LayerChart(layer=plot.layers, width=plot.width, height=plot.height, padding=3)
    # The user's own Altair settings must not reach a report.
    with alt.theme.enable("none"), alt.data_transformers.enable("default"):
        spec = layered.to_dict(validate=False) | {"config": _CONFIG}
    svg = _NAMESPACE.sub("", vl_convert.vegalite_to_svg(spec, allowed_base_urls=[]), count=2)
    opening = f'<svg role="img" aria-label="{escape(printable(description))}"'
    return f"{opening}{svg.removeprefix('<svg').removesuffix('</svg>')}<defs>{plot.patterns}</defs></svg>"


def _tidied(svg: str, id_prefix: str) -> Markup:
    """Renumber ids, which Vega counts across the whole process, and shorten coordinates."""
    numbers: dict[str, int] = {}

    def renumber(match: re.Match[str]) -> str:
        return f"{id_prefix}-{numbers.setdefault(match.group(), len(numbers))}"

    def tidy(match: re.Match[str]) -> str:
        tag = match.group()
        # The opening tag holds the description, the only user's text inside a tag.
        return tag if tag.startswith("<svg") else _LONG_DECIMAL.sub("", _ID.sub(renumber, tag))

    return Markup(_TAG.sub(tidy, str(svg)))
