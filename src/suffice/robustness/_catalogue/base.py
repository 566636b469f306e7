"""What a perturbation is, what entries ask of a sample's columns, and how they measure what they did."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from suffice.robustness._sample import Cells, Sample, Texts, cells_differ
from suffice.stats._arrays import Booleans, Floats, Integers

VERSION = 1
"""Raised whenever an entry gives other rows for the same seed."""

Family = Literal["noise", "missing", "shift", "image", "text", "own"]
ROWS_CHANGED = "share of rows changed"
_FURTHEST = 4.0
_STEP = 0.05
GRID: Floats = np.linspace(-_FURTHEST, _FURTHEST, round(2 * _FURTHEST / _STEP) + 1)
"""Scores are rounded to these, so that solving for a rate costs the same at any number of rows."""
_STRETCHES = 20
_ROWS_OF_A_STRETCH = 5


@dataclass(frozen=True)
class Applied:
    sample: Sample
    realised: float
    """The severity that came about, in the severity's own terms."""


@dataclass(frozen=True)
class Perturbation:
    """`apply` gets a generator in the same state at every severity, so that a harsher one adds to a milder one."""

    name: str
    family: Family
    meaning: str
    """What the severity is, as in 'share of cells emptied'."""
    severities: tuple[float, ...]
    apply: Callable[[Sample, float, np.random.Generator], Applied]
    lacks: Callable[[Sample], str | None]
    """What the data would need for this to apply, as in 'a continuous column'; None if it does apply."""
    max_severity: float = float("inf")
    """The highest severity that makes sense."""
    realised_meaning: str | None = None
    """What `Applied.realised` is, where it cannot be in the severity's terms: for chains and the user's functions."""
    changes_inputs: bool = True
    """If not, it changes who is seen or what is true, and the model need not be asked again."""


def needs(find: Callable[[Sample], object], what: str) -> Callable[[Sample], str | None]:
    return lambda sample: None if find(sample) else what


def continuous(sample: Sample) -> list[str]:
    features = sample.features
    return [n for n in sample.targets if features[n].kind == "continuous" and 0 < features[n].spread < np.inf]


def filled(sample: Sample) -> list[str]:
    return [name for name in sample.targets if not sample.empty(name).all()]


def varying(sample: Sample, names: Iterable[str]) -> list[str]:
    def varies(cells: Cells) -> bool:
        known = cells.codes[cells.codes >= 0] if isinstance(cells, Texts) else cells[np.isfinite(cells)]
        return bool(len(known) and known.min() < known.max())

    return [name for name in names if varies(sample.columns[name])]


def standardised(values: Floats) -> Floats:
    spread = values.std()
    return (values - values.mean()) / spread if spread > 0 else np.zeros(len(values))


def score(sample: Sample, name: str) -> Floats:
    """How high a number is, or how rare a label, in standard deviations. Empty cells score 0."""
    cells, feature = sample.columns[name], sample.features[name]
    if isinstance(cells, Texts):
        counts = np.bincount(cells.codes + 1, minlength=len(cells.labels) + 1)[1:]
        ranks = np.argsort(np.argsort(-counts, kind="stable"))
        weights = counts / max(counts.sum(), 1)
        centred = ranks - weights @ ranks
        by_label = centred / (np.sqrt(weights @ centred**2) or 1)
        return np.append(np.clip(by_label, -_FURTHEST, _FURTHEST), 0.0)[cells.codes]
    if not 0 < feature.spread < np.inf:
        return np.zeros(len(cells))
    scores = np.clip((cells - feature.centre) / feature.spread, -_FURTHEST, _FURTHEST)
    scores[np.isnan(scores)] = 0
    return scores


def on_grid(scores: Floats) -> Integers:
    return (np.clip(scores, -_FURTHEST, _FURTHEST) / _STEP + len(GRID) / 2).astype(np.int64)


def elapsed(sample: Sample) -> Floats:
    """For each row, the share of the rows that are earlier. Rows of the same time stay together."""
    if sample.time is None:
        return np.arange(len(sample)) / len(sample)
    _, place, counts = np.unique(sample.time, return_inverse=True, return_counts=True)
    return np.asarray((np.cumsum(counts) - counts)[place] / len(sample))


class Stretches:
    """Time, cut into equal stretches."""

    def __init__(self, times: Floats) -> None:
        self.count = min(_STRETCHES, max(1, len(times) // _ROWS_OF_A_STRETCH))
        scaled = times * self.count + 1e-9
        self.number = scaled.astype(np.int64)
        self.within = scaled - self.number

    def covering(self, share: float, rng: np.random.Generator) -> Booleans:
        """Whole stretches in a random order, and the start of one more."""
        return np.asarray(rng.permutation(self.count)[self.number] + self.within < share * self.count)


def ratio(part: float, whole: float) -> float:
    return float(part / whole) if whole else 0.0


def with_share_changed(sample: Sample, changes: Mapping[str, Cells], eligible: int) -> Applied:
    after = sample.with_columns(changes)
    changed = sum(np.count_nonzero(cells_differ(after.columns[name], sample.columns[name])) for name in changes)
    return Applied(after, ratio(int(changed), eligible))


def with_size_of_change(sample: Sample, changes: Mapping[str, Cells], scale: float = 1.0) -> Applied:
    """Realised is `scale` times the root mean square of the change, in standard deviations."""
    after, squares, cells = sample.with_columns(changes), 0.0, 0
    for name in changes:
        known = np.isfinite(before := sample.numbers(name))
        moves = (after.numbers(name)[known] - before[known]) / sample.features[name].spread
        squares, cells = squares + float(moves @ moves), cells + len(moves)
    return Applied(after, scale * ratio(squares, cells) ** 0.5)


def rows_changed(after: Sample, before: Sample) -> float:
    """The share of rows with other inputs or another truth, or newly left out."""
    differs = replace(after, native=None).differs_from(before) | (after.truth != before.truth)
    if after.kept is not None:
        differs |= ~after.kept if before.kept is None else before.kept & ~after.kept
    return float(differs.mean())
