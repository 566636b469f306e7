import math
import re
from xml.etree import ElementTree

import altair as alt
import numpy as np
import pytest

from suffice.report._chart_kinds import Axis, Bars, Heat, IntervalPlot, Line, Lines, Point, Scatter
from suffice.report._chart_scales import fit_scale
from suffice.report._charts import draw

AXIS = Axis("Value")


def each_kind(values, axis=AXIS, label="a.b"):
    labels, places = [label] * len(values), list(range(len(values)))
    return [
        Bars("T", "D", labels, {label: values}, axis),
        IntervalPlot("T", "D", labels, values, values, values, axis),
        Lines("T", "D", [Line(label, places, values, values, values)], AXIS, axis),
        Scatter("T", "D", [Point(x, y, label) for x, y in zip(places, values, strict=True)], AXIS, axis),
    ]


def texts(svg):
    return [node.text for node in ElementTree.fromstring(svg).iter("text")]


@pytest.mark.parametrize("chart", each_kind([]) + each_kind([None, math.nan, math.inf]))
def test_a_chart_without_values_says_so(chart):
    drawing = draw(chart, "c")
    assert (drawing.wide, drawing.notes) == ("", ["There is nothing to draw."])


@pytest.mark.parametrize("axis", [AXIS, Axis("Value", log=True), Axis("Value", percent=True, zero=False)])
@pytest.mark.parametrize("values", [[0.5], [1, None, math.nan, -math.inf, 0, -2], np.array([1, 10**12])])
def test_awkward_values_give_finite_geometry(values, axis):
    for chart in each_kind(values, axis):
        svg = draw(chart, "c").narrow
        assert "Value" in texts(svg)
        assert 'fill="#0072b2"' in svg
        assert not re.search("NaN|Infinity", svg)
        assert int(ElementTree.fromstring(svg).get("width")) < 420


def test_repeated_labels_keep_their_own_bars():
    shown = texts(draw(Bars("T", "D", ["constructor"] * 2, {"n": [17, 23]}, AXIS), "c").wide)
    assert shown.count("constructor") == 2
    assert {"17", "23"} <= set(shown)


def test_long_labels_keep_their_ends():
    shown = texts(draw(Bars("T", "D", ["name-" * 99 + "one"], {"n": [1]}, AXIS), "c").narrow)
    assert any(text.startswith("name-") and text.endswith("one") for text in shown)


def test_many_points_are_thinned_but_outliers_stay():
    cloud = [Point(x, y) for x, y in np.random.default_rng(0).normal(size=(20_000, 2))]
    drawing = draw(Scatter("T", "D", [*cloud, Point(10, 10)], AXIS, AXIS), "c")
    assert drawing.wide.count("<path") < 3100
    assert 'transform="translate(628,0)"' in drawing.wide
    assert "20,001 points" in drawing.notes[0]


def test_a_long_line_stays_small():
    line = Line("walk", range(20_000), np.random.default_rng(0).normal(size=20_000))
    assert 5_000 < len(draw(Lines("T", "D", [line], AXIS, AXIS), "c").wide) < 80_000


def test_the_users_altair_theme_changes_nothing():
    chart = each_kind([1, 2])[0]
    with alt.theme.enable("dark"):
        themed = draw(chart, "c")
    assert themed == draw(chart, "c")


def test_shares_that_sum_to_one_end_the_axis_at_one():
    assert fit_scale(Axis("", percent=True), [1.0000000002], 300, ticks=5).high == 1


def luminance(colour):
    digits = colour[1:] if len(colour) == 7 else "".join(2 * digit for digit in colour[1:])
    channels = np.array(list(bytes.fromhex(digits))) / 255
    return np.where(channels < 0.04045, channels / 12.92, ((channels + 0.055) / 1.055) ** 2.4) @ [
        0.2126,
        0.7152,
        0.0722,
    ]


def test_a_heat_map_darkens_from_zero_and_stays_legible():
    values = [-3, *range(20), None]
    shown = [f"v{value}" for value in values]
    drawing = draw(Heat("T", "D", ["<b>row</b>"], ["<i>column</i>"] * 22, [values], [shown], AXIS), "c")
    for svg, widest in ((drawing.wide, 720), (drawing.narrow, 340)):
        root = ElementTree.fromstring(svg)
        boxes = next(group for group in root.iter("g") if "mark-rect" in group.get("class", ""))
        fills = np.array([luminance(box.get("fill")) for box in boxes])
        inks = np.array([luminance(node.get("fill")) for node in root.iter("text") if node.text in shown])
        assert fills[0] == fills[1] < fills[-1]
        assert (np.diff(fills[1:-1]) < 0).all()
        assert ((np.maximum(fills, inks) + 0.05) / (np.minimum(fills, inks) + 0.05) >= 4.5).all()
        assert {"<b>row</b>", "<i>column</i>"} <= set(texts(svg))
        assert int(root.get("width")) < widest


def test_a_heat_map_without_values_says_so():
    chart = Heat("T", "D", ["r"], ["a", "b"], [[None, math.nan]], [["", ""]], AXIS)
    assert draw(chart, "c").notes == ["There is nothing to draw."]
