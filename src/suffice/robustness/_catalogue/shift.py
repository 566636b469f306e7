"""Changes in who is seen, and in how inputs and target go together."""

from dataclasses import replace
from functools import partial

import numpy as np
from numpy.random import Generator

from suffice.robustness._catalogue.base import (
    GRID,
    Applied,
    Perturbation,
    continuous,
    elapsed,
    needs,
    on_grid,
    ratio,
    score,
    standardised,
    varying,
    with_size_of_change,
)
from suffice.robustness._catalogue.noise import NEEDS_CONTINUOUS
from suffice.robustness._images import ImageFiles, summaries
from suffice.robustness._sample import Sample, cells_at
from suffice.stats._arrays import Booleans, Floats

_LEAST_KEPT = 0.2
_LEAST_CHANCE = 0.02
_SLOPES = np.append(0, np.geomspace(0.01, 30, 200))
_POWER_STEPS = 8


def _main_direction(sample: Sample) -> Floats:
    """Each row's place along the inputs' first principal component, roughly; for images, their brightness."""
    if isinstance(sample.images, ImageFiles):
        return standardised(summaries(sample.images)["brightness"])
    if sample.images is not None:
        return standardised(sample.images.reshape(len(sample), -1).mean(axis=1, dtype=np.float64))
    scores = np.array([score(sample, name) for name in sample.targets]).reshape(-1, len(sample))
    # Unequal starting weights, so that a column and its mirror image do not cancel.
    weights = np.sqrt(np.arange(len(scores)) + 2.0)
    for _ in range(_POWER_STEPS):
        weights = scores @ (weights @ scores)
        weights /= np.linalg.norm(weights) or 1
    # Rounded, so that equal rows tie however the sums were ordered.
    return standardised(np.round(weights @ scores, 9))


def _present(sample: Sample) -> Booleans:
    return np.ones(len(sample), bool) if sample.kept is None else sample.kept


def _thinned(sample: Sample, proba: Floats, measure: Floats, rng: Generator) -> Applied:
    """Realised is the rise in the mean of `measure`."""
    present = _present(sample)
    kept = present & (rng.random(len(sample)) < proba)
    if not kept.any():
        return Applied(sample, 0.0)
    return Applied(sample.keeping(kept), float(measure[kept].mean() - measure[present].mean()))


def _covariate(sample: Sample, severity: float, rng: Generator, sign: int = 1) -> Applied:
    direction = sign * _main_direction(sample)
    places = on_grid(direction)
    shares = np.bincount(places[_present(sample)], minlength=len(GRID)) / len(sample)
    curves = 1 / (1 + np.exp(-np.outer(_SLOPES, GRID)))
    curves = np.maximum(curves / curves[:, [places.max()]], _LEAST_CHANCE)
    staying = curves @ shares
    means = curves @ (shares * GRID) / staying
    misses = np.where(staying >= min(_LEAST_KEPT, staying[0]), np.abs(means - means[0] - severity), np.inf)
    return _thinned(sample, curves[misses.argmin()][places], direction, rng)


def _favoured(sample: Sample) -> Booleans:
    """The rarest labels, up to half of the rows; of measurements, the highest quarter."""
    truth = sample.truth
    if not sample.classes:
        return np.asarray((truth > np.quantile(truth, 0.75)) | (truth == truth.max()))
    counts = np.bincount(truth.astype(np.int64))
    order = np.argsort(counts, kind="stable")
    return np.isin(truth, order[np.cumsum(counts[order]) <= len(truth) / 2])


def _label(sample: Sample, severity: float, rng: Generator) -> Applied:
    favoured, present = _favoured(sample), _present(sample)
    share = float(favoured[present].mean())
    if not 0 < share < 1:
        return Applied(sample, 0.0)
    staying = max(share / (share + severity), _LEAST_KEPT / present.mean())
    proba = max((staying - share) / (1 - share), _LEAST_CHANCE)
    return _thinned(sample, np.where(favoured, 1.0, proba), favoured.astype(float), rng)


def _broken_correlation(sample: Sample, severity: float, rng: Generator) -> Applied:
    count, changes = round(severity * len(sample)), {}
    for name in varying(sample, sample.targets):
        moved, sources = rng.permutation(len(sample))[:count], np.arange(len(sample))
        sources[moved] = np.roll(moved, -1)
        changes[name] = cells_at(sample.columns[name], sources)
    return Applied(sample.with_columns(changes), ratio(count, len(sample)) if changes and count > 1 else 0.0)


def _concept(sample: Sample, severity: float, _: Generator) -> Applied:
    direction, truth = _main_direction(sample), sample.truth
    levels, counts = np.unique(direction, return_counts=True)
    edge = levels[::-1][np.abs(np.cumsum(counts[::-1]) - severity * len(sample)).argmin()] if severity else np.inf
    # Measurements stay within their range, on which bounds for the loss rely.
    other = (truth + 1) % sample.classes if sample.classes else np.minimum(truth + truth.std(), truth.max())
    changed = np.where(direction >= edge, other, truth)
    return Applied(replace(sample, truth=changed), float((changed != truth).mean()))


def _seasonal(sample: Sample, severity: float, rng: Generator) -> Applied:
    angles, changes = 2 * np.pi * elapsed(sample), {}
    sines, cosines = np.sin(angles), np.cos(angles)
    for name in continuous(sample):
        phase = rng.uniform(0, 2 * np.pi)
        wave = sines * np.cos(phase) + cosines * np.sin(phase)
        changes[name] = sample.numbers(name) + severity * sample.features[name].spread * wave
    return with_size_of_change(sample, changes, 2**0.5)


_NEEDS_INPUTS = needs(lambda sample: _main_direction(sample).any(), "inputs that vary")
_NEEDS_PAIR = needs(
    lambda sample: varying(sample, sample.targets) and len(varying(sample, sample.columns)) > 1, "two columns that vary"
)


def _lacks_inputs_or_target(sample: Sample) -> str | None:
    return _NEEDS_INPUTS(sample) if sample.has_target else "a target"


def _lacks_varied_target(sample: Sample) -> str | None:
    if not sample.has_target or sample.references is not None:
        return "a target of labels or measurements"
    return None if np.ptp(sample.truth) > 0 else "a target that varies"


ENTRIES = (
    Perturbation(
        "covariate-shift",
        "shift",
        "move of the mean along the inputs' main direction, in standard deviations",
        (0.2, 0.4, 0.6),
        _covariate,
        _lacks_inputs_or_target,
        1,
        changes_inputs=False,
    ),
    Perturbation(
        "covariate-shift-opposite",
        "shift",
        "move of the mean against the inputs' main direction, in standard deviations",
        (0.2, 0.4, 0.6),
        partial(_covariate, sign=-1),
        _lacks_inputs_or_target,
        1,
        changes_inputs=False,
    ),
    Perturbation(
        "label-shift",
        "shift",
        "rise in the share of the rarer labels, or of the highest quarter of values",
        (0.1, 0.2, 0.4),
        _label,
        _lacks_varied_target,
        1,
        changes_inputs=False,
    ),
    Perturbation(
        "broken-correlation",
        "shift",
        "share of cells moved to another row",
        (0.05, 0.15, 0.4),
        _broken_correlation,
        _NEEDS_PAIR,
        1,
    ),
    Perturbation(
        "concept-shift",
        "shift",
        "share of rows whose target changes",
        (0.02, 0.1, 0.25),
        _concept,
        lambda sample: _NEEDS_INPUTS(sample) or _lacks_varied_target(sample),
        1,
        changes_inputs=False,
    ),
    Perturbation(
        "seasonal", "shift", "height of the wave, in standard deviations", (0.25, 0.5, 1.0), _seasonal, NEEDS_CONTINUOUS
    ),
)
