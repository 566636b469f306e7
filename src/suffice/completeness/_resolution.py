"""When continuous evidence counts as the same."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from suffice._base._errors import InputError
from suffice._base._format import join_names, number, pluralize
from suffice._core._figures import Exact
from suffice.completeness._candidates import Candidates

_TYPICAL_FIBER = 20
_MOST_DEFAULT_BINS = 20
_MOST_ROWS_FOR_NEIGHBORS = 20_000
_SWEPT_BINS = (2, 3, 5, 10, 20, 50, 100, 200, 500)
_SWEPT_NEIGHBORS = (2, 5, 10, 20, 50, 100)


@dataclass(frozen=True, slots=True)
class Resolution:
    """How evidence was compared. `value` is a number of bins or neighbours, or a window for each column."""

    method: Exact[Literal["exact", "bins", "window", "neighbors"]]
    value: Exact[Any] = None
    automatic: Exact[bool] = False

    def __str__(self) -> str:
        if self.value == "mae":
            return "a window of the calibration MAE"
        if self.method == "window":
            widths = [f"{number(width)} in {name}" for name, width in self.value.items()]
            shared = set(self.value.values())
            return f"a window of {number(*shared) if len(shared) == 1 else join_names(widths)}"
        if self.method == "exact":
            return "exact values"
        return pluralize(self.value, "bin" if self.method == "bins" else "neighbour")


@dataclass(frozen=True)
class ResolutionOptions:
    """The resolution options, of which at most one may be given."""

    bins: int | None = None
    window: float | str | Mapping[str, float] | None = None
    neighbors: int | None = None

    def __post_init__(self) -> None:
        if len(given := self._given()) > 1:
            raise InputError(f"{join_names(given)} are different ways to group continuous evidence. Give one of them.")

    def __bool__(self) -> bool:
        return bool(self._given())

    def continuous(self, stated: Sequence[str] | None) -> list[str]:
        """The columns that the user has called continuous, by name or by giving them a window."""
        return [*(stated or ()), *(self.window if isinstance(self.window, Mapping) else ())]

    def resolve(self, candidates: Candidates, rows: int, mae: float | None = None) -> Resolution:
        names = list(candidates.continuous_keys)
        if not names:
            return Resolution("exact")
        if self.bins is not None:
            return Resolution("bins", self.bins)
        if self.neighbors is not None:
            return Resolution("neighbors", self.neighbors)
        if self.window is not None:
            return Resolution("window", self._widths(candidates, names, mae))
        return _automatic(rows, len(names))

    def for_columns(self, candidates: Candidates, rows: int) -> Resolution:
        """As `resolve`, but leaving a window of 'mae' for each split to work out."""
        return (
            Resolution("window", "mae")
            if self.window == "mae" and candidates.continuous_keys
            else self.resolve(candidates, rows)
        )

    def _given(self) -> list[str]:
        return [f"--{name}" for name in ("bins", "window", "neighbors") if getattr(self, name) is not None]

    def _widths(self, candidates: Candidates, names: Sequence[str], mae: float | None) -> dict[str, float]:
        if not isinstance(self.window, Mapping):
            width = mae if isinstance(self.window, str) else self.window
            if width is None:
                raise InputError("--window mae needs a numeric --truth, and one evidence column or --each.")
            return dict.fromkeys(names, width)
        widths = {
            name: width
            for pattern, width in self.window.items()
            for name in candidates.table.select([pattern], "--window")
        }
        if lacking := [name for name in names if name not in widths]:
            raise InputError(f"--window gives no width for {join_names(lacking)}. Add one, or name it in --discrete.")
        return {name: widths[name] for name in names}


def _automatic(rows: int, columns: int) -> Resolution:
    """Fibers of about twenty candidates, judged from the table's shape alone and never from the actions."""
    bins = math.floor((rows / _TYPICAL_FIBER) ** (1 / columns) + 1e-9)
    if bins >= 3 or columns == 1 or rows > _MOST_ROWS_FOR_NEIGHBORS:
        return Resolution("bins", min(max(bins, 2), _MOST_DEFAULT_BINS), automatic=True)
    return Resolution("neighbors", max(2, min(_TYPICAL_FIBER, rows // 4)), automatic=True)


def swept(chosen: Resolution, rows: int, columns: int) -> list[Resolution]:
    """Coarser and finer resolutions around the chosen one, until fibers hold about one candidate."""
    if chosen.method == "bins":
        values = [bins for bins in _SWEPT_BINS if bins <= max(5, (100 * rows) ** (1 / columns)) and bins <= rows]
        values = [bins for bins in values if bins <= 3 or columns * math.log10(bins) <= 6]
    else:
        values = [size for size in _SWEPT_NEIGHBORS if size <= rows]
    return [Resolution(chosen.method, value) for value in sorted({*values, chosen.value})]
