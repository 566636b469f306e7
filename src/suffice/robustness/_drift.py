"""An ordinary monitor: it compares a batch with reference rows column by column, and sees no labels."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from suffice.robustness._images import summaries
from suffice.robustness._sample import Cells, Sample, Texts, cells_at, recoded
from suffice.robustness._text import described_columns
from suffice.stats._arrays import Floats, Integers
from suffice.stats._drift import Shares, label_shares, numeric_shares, strongest_drift


@dataclass(frozen=True)
class Drift:
    p: float
    """Adjusted for every test that was made."""
    column: str | None
    """The one with the strongest signal; None if `p` is 1."""

    def noticed(self, level: float = 0.05) -> bool:
        return self.p <= level


@dataclass(frozen=True)
class _Numbers:
    ordered: Floats
    rows: int

    def shares(self, cells: Cells) -> Iterator[Shares]:
        assert not isinstance(cells, Texts)
        return numeric_shares(np.sort(cells[~np.isnan(cells)]), len(cells), self.ordered, self.rows)


@dataclass(frozen=True)
class _Labels:
    labels: tuple[Any, ...]
    seen: Integers
    rows: int

    def shares(self, cells: Cells) -> Iterator[Shares]:
        assert isinstance(cells, Texts)
        if cells.labels[: len(self.labels)] != self.labels:
            cells = recoded(cells, self.labels)
        batch = _tally(cells)
        reference = np.zeros_like(batch)
        reference[: len(self.seen)] = self.seen
        return label_shares(batch, len(cells.codes), reference, self.rows)


@dataclass(frozen=True)
class DriftCheck:
    columns: Mapping[str, _Numbers | _Labels]

    @classmethod
    def fit(cls, reference: Sample) -> "DriftCheck":
        return cls(
            {
                name: _Labels(cells.labels, _tally(cells), len(cells.codes))
                if isinstance(cells, Texts)
                else _Numbers(np.sort(cells[~np.isnan(cells)]), len(cells))
                for name, cells in _watched(reference).items()
            }
        )

    def check(self, batch: Sample) -> Drift:
        watched = _watched(batch)
        p, position = strongest_drift([column.shares(watched[name]) for name, column in self.columns.items()])
        return Drift(p, None if position is None else list(self.columns)[position])


def _tally(cells: Texts) -> Integers:
    return np.bincount(cells.codes + 1, minlength=len(cells.labels) + 1)[1:]


def _watched(sample: Sample) -> Mapping[str, Cells]:
    columns = described_columns(sample) if sample.images is None else summaries(sample.images)
    return columns if sample.kept is None else {name: cells_at(cells, sample.kept) for name, cells in columns.items()}
