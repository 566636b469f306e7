"""Ways for cells to go missing. A severity is a share of the targets' cells that held a value."""

from collections.abc import Mapping

import numpy as np
from numpy.random import Generator

from suffice.robustness._catalogue.base import (
    GRID,
    Applied,
    Perturbation,
    Stretches,
    elapsed,
    filled,
    needs,
    on_grid,
    ratio,
    score,
    varying,
)
from suffice.robustness._sample import Sample
from suffice.stats._arrays import Booleans, Floats, Integers

_NEWTON_STEPS = 5


def intercept(weights: Floats | Integers, rate: float) -> float:
    """The b at which sigmoid(z + b) averages `rate`, where z takes the values of GRID with these weights."""
    if not 0 < rate < 1 - 1e-9 or not weights.any():
        return np.inf if rate > 0 else -np.inf
    shares = weights / weights.sum()
    b = wanted = np.log(rate / (1 - rate))
    for _ in range(_NEWTON_STEPS):
        proba = _proba(b)
        mean = shares @ proba
        b += (wanted - np.log(mean / (1 - mean))) * mean * (1 - mean) / (shares @ (proba * (1 - proba)))
    return float(b)


def _proba(b: float) -> Floats:
    with np.errstate(over="ignore"):
        return np.asarray(1 / (1 + np.exp(-GRID - b)))


def _emptied(sample: Sample, where: Mapping[str, Booleans]) -> Applied:
    known = {name: ~sample.empty(name) for name in sample.targets}
    lost = sum(np.count_nonzero(rows & known[name]) for name, rows in where.items())
    after = sample.blanked({name: rows for name, rows in where.items() if rows.any()})
    return Applied(after, ratio(int(lost), sum(map(np.count_nonzero, known.values()))))


def _mcar(sample: Sample, severity: float, rng: Generator) -> Applied:
    return _emptied(sample, {name: rng.random(len(sample)) < severity for name in filled(sample)})


def _drivers(sample: Sample) -> list[str]:
    """Columns that are never emptied, if there are any; else the targets, which need a second to empty."""
    targets = filled(sample)
    others = varying(sample, (name for name in sample.columns if name not in sample.targets))
    return [] if not targets else others or (varying(sample, targets) if len(targets) > 1 else [])


def _mar(sample: Sample, severity: float, rng: Generator) -> Applied:
    """Each row follows one of two columns, which it keeps. With two, every column goes missing somewhere."""
    if not (candidates := _drivers(sample)):
        return Applied(sample, 0.0)
    drivers = [candidates[at] for at in rng.permutation(len(candidates))[:2]]
    follows = rng.integers(len(drivers), size=len(sample))
    places = on_grid(np.choose(follows, [score(sample, name) for name in drivers]))
    at_risk = {name: ~sample.empty(name) for name in filled(sample)}
    cells = sum(map(np.count_nonzero, at_risk.values()))
    for number, name in enumerate(drivers):
        if name in at_risk:
            at_risk[name] &= follows != number
    weights = np.bincount(places, np.sum(list(at_risk.values()), axis=0), len(GRID))
    proba = _proba(intercept(weights, ratio(severity * cells, weights.sum())))[places]
    return _emptied(sample, {name: rows & (rng.random(len(sample)) < proba) for name, rows in at_risk.items()})


def _mnar(sample: Sample, severity: float, rng: Generator) -> Applied:
    where = {}
    for name in filled(sample):
        places = on_grid(score(sample, name))
        weights = np.bincount(places[~sample.empty(name)], minlength=len(GRID))
        where[name] = rng.random(len(sample)) < _proba(intercept(weights, severity))[places]
    return _emptied(sample, where)


def _outage(sample: Sample, severity: float, rng: Generator) -> Applied:
    stretches = Stretches(elapsed(sample))
    return _emptied(sample, {name: stretches.covering(severity, rng) for name in filled(sample)})


def _by_group(sample: Sample, groups: Integers, severity: float, rng: Generator) -> Applied:
    """Each group loses whole columns: as many, in a random order, as come nearest the share, and at least one."""
    if not (names := filled(sample)) or not severity:
        return Applied(sample, 0.0)
    sizes = np.array([np.bincount(groups, ~sample.empty(name)) for name in names])
    order = rng.permutation(np.flatnonzero(sizes))
    count = 1 + np.abs(np.cumsum(sizes.flat[order]) - severity * sizes.sum()).argmin()
    is_lost = np.zeros(sizes.shape, bool)
    is_lost.flat[order[:count]] = True
    return _emptied(sample, {name: lost[groups] for name, lost in zip(names, is_lost, strict=True)})


def _missing_column(sample: Sample, severity: float, rng: Generator) -> Applied:
    return _by_group(sample, np.zeros(len(sample), np.int64), severity, rng)


def _device_outage(sample: Sample, severity: float, rng: Generator) -> Applied:
    assert sample.site is not None
    return _by_group(sample, sample.site, severity, rng)


_NEEDS_VALUES = needs(filled, "a column with values")
_NEEDS_DRIVER = needs(_drivers, "two columns, of which one varies")
_NEEDS_VARIETY = needs(lambda sample: varying(sample, sample.targets), "a column that varies")


def _lacks_site(sample: Sample) -> str | None:
    return _NEEDS_VALUES(sample) or ("a column named by --site" if sample.site is None else None)


ENTRIES = tuple(
    Perturbation(name, "missing", f"share of cells emptied, {how}", (0.05, 0.15, 0.3, 0.5), apply, lacks, 1)
    for name, how, apply, lacks in (
        ("mcar", "at random", _mcar, _NEEDS_VALUES),
        ("mar", "depending on another column", _mar, _NEEDS_DRIVER),
        ("mnar", "high and rare values first", _mnar, _NEEDS_VARIETY),
        ("outage", "in stretches of time", _outage, _NEEDS_VALUES),
        ("device-outage", "as whole columns of a site", _device_outage, _lacks_site),
        ("missing-column", "as whole columns", _missing_column, _NEEDS_VALUES),
    )
)
