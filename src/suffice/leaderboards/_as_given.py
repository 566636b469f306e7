"""For gates: figures that are estimates for one kind of input, and follow by arithmetic from another."""

from suffice._core._figures import FigurePath
from suffice._core._result import IntervalAt


def between(low: float, high: float) -> IntervalAt:
    """Limits that hold at any confidence."""
    return lambda _: (low, high)


def as_given(path: FigurePath, entry: object, *names: str) -> dict[FigurePath, IntervalAt]:
    """Intervals of no width for these fields of the entry at `path`."""
    values = {name: getattr(entry, name) for name in names}
    return {(*path, name): between(value, value) for name, value in values.items() if value is not None}
