"""The charts that a view can ask for, as plain data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Axis:
    title: str
    percent: bool = False
    """The values are fractions, shown as percentages."""
    log: bool = False
    zero: bool = True


@dataclass(frozen=True)
class Chart:
    title: str
    description: str
    """What the chart shows, in a sentence: its caption and its text alternative."""


@dataclass(frozen=True)
class Bars(Chart):
    """Horizontal bars in the order given, one for each label. Several series are stacked, or side by side."""

    labels: Sequence[str]
    series: Mapping[str, Sequence[float | None]]
    axis: Axis
    stacked: bool = True


@dataclass(frozen=True)
class Line:
    """A series of points, with a band where `low` and `high` are given."""

    name: str
    x: Sequence[float]
    y: Sequence[float | None]
    low: Sequence[float | None] = ()
    high: Sequence[float | None] = ()
    dashed: bool = False


@dataclass(frozen=True)
class Lines(Chart):
    """Lines, with labelled rules at the given places on either axis."""

    lines: Sequence[Line]
    x: Axis
    y: Axis
    x_marks: Mapping[str, float] = field(default_factory=dict)
    y_marks: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Point:
    x: float
    y: float
    label: str = ""
    """Drawn beside the point. Label only the few that matter."""
    group: str = ""


@dataclass(frozen=True)
class Scatter(Chart):
    """Points, over any reference lines."""

    points: Sequence[Point]
    x: Axis
    y: Axis
    lines: Sequence[Line] = ()


@dataclass(frozen=True)
class IntervalPlot(Chart):
    """An estimate and its interval for each label, top to bottom."""

    labels: Sequence[str]
    values: Sequence[float | None]
    low: Sequence[float | None]
    high: Sequence[float | None]
    axis: Axis
    marks: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Heat(Chart):
    """A grid of cells, darker the further their values lie above zero. `axis` says what the colour stands for."""

    rows: Sequence[str]
    columns: Sequence[str]
    values: Sequence[Sequence[float | None]]
    """Rows by columns."""
    texts: Sequence[Sequence[str]]
    """What each cell shows: a few letters."""
    axis: Axis
