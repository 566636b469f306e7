"""A score, higher for a more likely hit, that treats the calibration non-hits and the batch alike.

The rate needs only that those two can be exchanged. So every labelled hit may shape the score, and so may the two
together as one unordered pool.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from suffice.completeness._labelled import LabelledData
from suffice.stats._arrays import Booleans, Floats
from suffice.stats._drift import share_p_values

_FITTING_SHARE = 1 / 3
_FEWEST_FITTING_ROWS = 5
_BINS = 5
_LEVEL = 0.002
Reader = Callable[[tuple[int, ...]], pl.DataFrame]
"""The batch's evidence for some inputs. Of a wide table, few are needed."""


@dataclass(frozen=True)
class Scores:
    nulls: Floats
    """Of the labelled non-hits that had no part in fitting."""
    batch: Floats
    description: str
    positions: tuple[int, ...]
    """The inputs that the score reads."""


def score_rows(rows: LabelledData, is_hit: Booleans, read: Reader, rng: np.random.Generator) -> Scores:
    if len(rows.inputs) == 1 and rows.inputs[0].kind != "text":
        values, new = rows.evidence.to_series().to_numpy(), read((0,)).to_series().to_numpy()
        if sign := _direction(values[is_hit], np.concatenate([values[~is_hit], new])):
            nulls, new = (np.where(np.isnan(part), -np.inf, sign * part) for part in (values[~is_hit], new))
            return Scores(nulls, new, f"{rows.inputs[0].name}, {'highest' if sign > 0 else 'lowest'} first", (0,))
    return _learned(rows, is_hit, read, rng)


def _direction(hits: Floats, pool: Floats) -> int:
    """1 if hits are most common at the top of the pool, -1 at the bottom, and 0 if that is clearly in between."""
    hits, pool = hits[~np.isnan(hits)], np.sort(pool[~np.isnan(pool)])
    if not len(hits) or not len(pool):
        return 1
    both = np.sort(np.concatenate([hits, pool]))

    def places(values: Floats) -> Floats:
        return np.asarray((np.searchsorted(both, values) + np.searchsorted(both, values, "right")) / (2 * len(both)))

    found, sizes = (np.bincount((places(v) * _BINS).astype(np.int64), minlength=_BINS) for v in (hits, both))
    found, sizes = found[sizes > 0], sizes[sizes > 0]
    peak, ends = int(np.argmax(found / sizes)), [0, -1]
    if (share_p_values(found[ends], sizes[ends], found[peak], sizes[peak]) < _LEVEL).all():
        return 0
    return 1 if places(hits).mean() >= 0.5 else -1


def _learned(rows: LabelledData, is_hit: Booleans, read: Reader, rng: np.random.Generator) -> Scores:
    from suffice.completeness._certify.learn import learn

    nulls = rng.permutation(np.flatnonzero(~is_hit))
    spent, held = np.split(nulls, [int(_FITTING_SHARE * len(nulls))])
    fitting = rng.permutation(np.concatenate([np.flatnonzero(is_hit), spent]))
    if len(fitting) < _FEWEST_FITTING_ROWS or not len(spent):
        return Scores(np.zeros(len(nulls)), np.zeros(read((0,)).height), "chance alone, for lack of labels", (0,))
    binary = replace(rows, codes=is_hit.astype(np.int64), actions=(0, 1))
    learned = learn(binary.take(fitting), int(rng.integers(2**31)), only=(1,))
    positions = tuple(learned.positions)
    narrowed, known = replace(learned, positions=tuple(range(len(positions)))), binary.with_inputs(positions).take(held)

    def scored(evidence: pl.DataFrame) -> Floats:
        unlabelled = replace(known, evidence=evidence, codes=np.zeros(evidence.height, dtype=np.int64))
        return -narrowed.assess(unlabelled).error_probability if evidence.height else np.zeros(0)

    description = f"a model learned from {len(fitting):,} of the labelled rows"
    return Scores(scored(known.evidence), scored(read(positions)), description, positions)
