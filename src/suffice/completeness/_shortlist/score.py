"""A score, higher for a likelier hit, that treats the calibration non-hits and the batch alike.

The rate needs only that those two can be exchanged. So every labelled hit may shape the score, and so may the two
together as one unordered pool.
"""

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


@dataclass(frozen=True)
class Scores:
    nulls: Floats
    """Of the labelled non-hits that had no part in fitting."""
    batch: Floats
    description: str


def score_rows(rows: LabelledData, is_hit: Booleans, batch: pl.DataFrame, rng: np.random.Generator) -> Scores:
    if len(rows.inputs) == 1 and rows.inputs[0].kind != "text":
        values = rows.evidence.to_series().to_numpy()
        if sign := _direction(values[is_hit], np.concatenate([values[~is_hit], batch.to_series().to_numpy()])):
            nulls, new = (np.where(np.isnan(v), -np.inf, sign * v) for v in (values[~is_hit], batch[:, 0].to_numpy()))
            return Scores(nulls, new, f"{rows.inputs[0].name}, {'highest' if sign > 0 else 'lowest'} first")
    return _learned(rows, is_hit, batch, rng)


def _direction(hits: Floats, pool: Floats) -> int:
    """1 if hits are commonest at the top of the pool, -1 at the bottom, and 0 if that is clearly in between."""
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


def _learned(rows: LabelledData, is_hit: Booleans, batch: pl.DataFrame, rng: np.random.Generator) -> Scores:
    from suffice.completeness._certify.learn import learn

    nulls = rng.permutation(np.flatnonzero(~is_hit))
    spent, held = np.split(nulls, [int(_FITTING_SHARE * len(nulls))])
    fitting = rng.permutation(np.concatenate([np.flatnonzero(is_hit), spent]))
    if len(fitting) < _FEWEST_FITTING_ROWS or not len(spent):
        return Scores(np.zeros(len(nulls)), np.zeros(batch.height), "chance alone, for want of labels")
    binary = replace(rows, codes=is_hit.astype(np.int64), actions=(0, 1))
    learned = learn(binary.take(fitting), int(rng.integers(2**31)), only=(1,))
    new = LabelledData(rows.inputs, batch, np.zeros(batch.height, dtype=np.int64), binary.actions)
    scores = (
        -learned.assess(part).error_probability if len(part) else np.zeros(0) for part in (binary.take(held), new)
    )
    return Scores(next(scores), next(scores), f"a model learned from {len(fitting):,} of the labelled rows")
