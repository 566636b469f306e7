"""What the unanimous rule makes of each panel of probes, in one split."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from suffice.completeness._labelled import LabelledData
from suffice.completeness._options import DecisionPrices
from suffice.stats._arrays import Floats, Integers
from suffice.stats._quantiles import bin_edges
from suffice.tables._labels import dense_codes

Panel = tuple[int, ...]
"""Probes, in ascending order."""

_MOST_BINS = 20
_FIBERS_KEPT = 32
_PROBES_AT_A_TIME = 64


class PanelCounts(NamedTuple):
    """A panel's counts. Only those that start with `held` have seen held-out rows."""

    certified: float
    trusted: float
    """Right less wrong decisions, with each calibration row decided by the others."""
    impurity: float
    stopping_cost: float
    held_certified: float
    held_false: float
    held_supported: float


@dataclass(frozen=True)
class _Fibers:
    """The rows whose fiber has enough calibration rows. Further probes cannot help the others."""

    rows: Integers
    numbers: Integers
    count: int


class Panels:
    """`rows` holds the calibration rows first. `tried` gathers the counts of every panel that is looked at."""

    def __init__(
        self,
        rows: LabelledData,
        calibrating: int,
        probe_prices: Mapping[int, float],
        min_support: int,
        bins: int | None,
        prices: DecisionPrices | None,
    ) -> None:
        self.rows, self.calibrating, self.probe_prices = rows, calibrating, probe_prices
        self._min_support, self._bins, self._prices = min_support, bins, prices or DecisionPrices(0, 0)
        self._evidence = range(len(rows.inputs) - len(probe_prices))
        self._continuous = {place for place, given in enumerate(rows.inputs) if given.kind == "continuous"}
        self._kinds = rows.codes + len(rows.actions) * (np.arange(len(rows)) >= calibrating)
        self._shares = np.bincount(rows.codes[:calibrating]) / calibrating
        self._levels: dict[tuple[int, int], tuple[Integers, int]] = {}
        self._fibers: dict[tuple[Panel, int], _Fibers] = {}
        whole = self._fibers_of((), self._bins_for(()))
        self.tried: dict[Panel, PanelCounts] = {
            (): self._counts([self._votes(whole.rows, whole.numbers, whole.count)])[0]
        }

    def price(self, panel: Panel) -> float:
        # Rounded, so that 0.1 + 0.2 and 0.3 are one budget.
        return float(f"{sum(self.probe_prices[probe] for probe in panel):.12g}")

    def others(self, panel: Panel) -> list[int]:
        return [probe for probe in self.probe_prices if probe not in panel]

    def extend(self, panel: Panel, probes: Sequence[int]) -> list[Panel]:
        """Try the panel with each of the probes added."""
        wider = [tuple(sorted((*panel, probe))) for probe in probes]
        new = [(probe, wide) for probe, wide in zip(probes, wider, strict=True) if wide not in self.tried]
        for start in range(0, len(new), _PROBES_AT_A_TIME):
            batch, votes = new[start : start + _PROBES_AT_A_TIME], []
            for probe, wide in batch:
                bins = self._bins_for(wide)
                fibers = self._fibers_of(panel, bins)
                votes.append(self._votes(fibers.rows, *self._cells(fibers, probe, bins)))
            self.tried.update(zip((wide for _, wide in batch), self._counts(votes), strict=True))
        return wider

    def _bins_for(self, panel: Panel) -> int:
        """Unless the user chose: as many bins as leave fibers of about twice the least support."""
        if self._bins is not None or not self._continuous:
            return self._bins or 1
        columns = max(1, len(self._continuous.intersection((*self._evidence, *panel))))
        bins = math.floor((self.calibrating / (2 * max(self._min_support, 5))) ** (1 / columns) + 1e-9)
        return min(max(bins, 2), _MOST_BINS)

    def _levels_of(self, position: int, bins: int) -> tuple[Integers, int]:
        key = position, bins if position in self._continuous else 0
        if key not in self._levels:
            values = self.rows.evidence.to_series(position)
            if position in self._continuous:
                edges = bin_edges(values[: self.calibrating].drop_nulls().sort().to_numpy(), bins)
                levels = np.where(values.is_null(), len(edges) + 1, np.searchsorted(edges, values, side="right"))
            else:
                levels = dense_codes(values)
            self._levels[key] = levels - levels.min(), int(levels.max() - levels.min()) + 1
        return self._levels[key]

    def _cells(self, fibers: _Fibers, position: int, bins: int) -> tuple[Integers, int]:
        levels, count = self._levels_of(position, bins)
        cells = fibers.numbers * count + levels[fibers.rows]
        if fibers.count * count <= 4 * len(self.rows):
            return cells, fibers.count * count
        distinct, cells = np.unique(cells, return_inverse=True)
        return cells, len(distinct)

    def _refined(self, fibers: _Fibers, position: int, bins: int) -> _Fibers:
        cells, count = self._cells(fibers, position, bins)
        supported = np.bincount(cells[fibers.rows < self.calibrating], minlength=count) >= self._min_support
        kept = supported[cells]
        return _Fibers(fibers.rows[kept], (np.cumsum(supported) - 1)[cells[kept]], int(supported.sum()))

    def _fibers_of(self, panel: Panel, bins: int) -> _Fibers:
        fibers = self._fibers.pop((panel, bins), None)
        if fibers is None and panel:
            fibers = self._refined(self._fibers_of(panel[:-1], bins), panel[-1], bins)
        elif fibers is None:
            fibers = _Fibers(np.arange(len(self.rows)), np.zeros(len(self.rows), dtype=np.int64), 1)
            for position in self._evidence:
                fibers = self._refined(fibers, position, bins)
        if len(self._fibers) >= _FIBERS_KEPT:
            del self._fibers[next(iter(self._fibers))]
        self._fibers[panel, bins] = fibers
        return fibers

    def _votes(self, rows: Integers, cells: Integers, count: int) -> Integers:
        """For each cell, a column: its calibration rows by action, then its held-out rows by action."""
        kinds = 2 * len(self.rows.actions)
        return np.bincount(self._kinds[rows] * count + cells, minlength=kinds * count).reshape(kinds, count)

    def _counts(self, votes: Sequence[Integers]) -> list[PanelCounts]:
        owners = np.repeat(np.arange(len(votes)), [part.shape[1] for part in votes])
        known, held = np.split(np.concatenate(votes, axis=1), 2)
        supported = np.flatnonzero(known.sum(axis=0) >= self._min_support)
        known, held, owners = known.take(supported, axis=1), held.take(supported, axis=1), owners[supported]
        size, top_votes, held_size = known.sum(axis=0), known.max(axis=0), held.sum(axis=0)
        pure, spare = top_votes == size, size > self._min_support
        lone_dissenters = np.where(size == 2, 2, 1) * (top_votes == size - 1)
        # Rows outside the supported fibers count as no better known than the average row.
        usual_impurity, usual_cost = 1 - float(np.square(self._shares).sum()), self._stop(1 - self._shares.max())
        impurity = size - (known * (known - 1)).sum(axis=0) / np.maximum(size - 1, 1)
        cost = size * self._stop((size - top_votes + 0.5) / (size + 1))
        parts = [
            pure * size,
            spare * (pure * size - lone_dissenters),
            (size > 1) * (impurity - size * usual_impurity),
            cost - size * usual_cost,
            pure * held_size,
            pure * (held * (known == 0)).sum(axis=0),
            held_size,
        ]
        totals = np.array([np.bincount(owners, part, minlength=len(votes)) for part in parts], dtype=float)
        totals[2:4] += self.calibrating * np.array([[usual_impurity], [usual_cost]])
        return [PanelCounts(*column) for column in totals.T.tolist()]

    def _stop(self, error: Floats) -> Floats:
        return np.minimum(self._prices.acquisition, self._prices.error * error)
