"""Faults in measurements, categories and text."""

from collections.abc import Container
from typing import Any

import numpy as np
from numpy.random import Generator

from suffice.robustness._catalogue.base import (
    Applied,
    Perturbation,
    Stretches,
    continuous,
    elapsed,
    filled,
    needs,
    ratio,
    varying,
    with_share_changed,
    with_size_of_change,
)
from suffice.robustness._sample import Cells, Sample, Texts

_SPIKE = 6
_UNIT_FACTOR = 1000


def _gaussian(sample: Sample, severity: float, rng: Generator) -> Applied:
    changes = {
        name: sample.numbers(name) + severity * sample.features[name].spread * rng.standard_normal(len(sample))
        for name in continuous(sample)
    }
    return with_size_of_change(sample, changes)


def _spikes(sample: Sample, severity: float, rng: Generator) -> Applied:
    changes, eligible = {}, 0
    for name in continuous(sample):
        values, draws = sample.numbers(name), rng.uniform(-1, 1, len(sample))
        jumps = np.copysign(_SPIKE * sample.features[name].spread, draws)
        changes[name] = np.where(np.abs(draws) < severity, values + jumps, values)
        eligible += int(np.isfinite(values).sum())
    return with_share_changed(sample, changes, eligible)


def _stuck(sample: Sample, severity: float, rng: Generator) -> Applied:
    times = elapsed(sample)
    stretches = Stretches(times)
    sites = np.zeros(len(sample), np.int64) if sample.site is None else sample.site
    order = np.lexsort((times, sites))
    changes, held, eligible = {}, 0, 0
    for name in continuous(sample):
        values = changes[name] = sample.numbers(name).copy()
        rows = order[np.isfinite(values)[order]]
        # A device's first reading has none before it to repeat.
        is_held = stretches.covering(severity, rng)[rows] & (np.diff(sites[rows], prepend=-1) == 0)
        values[rows] = values[rows[np.maximum.accumulate(np.where(is_held, 0, np.arange(len(rows))))]]
        held, eligible = held + int(is_held.sum()), eligible + len(rows)
    return Applied(sample.with_columns(changes), ratio(held, eligible))


def _bias(sample: Sample, severity: float, _: Generator) -> Applied:
    changes = {name: sample.numbers(name) + severity * sample.features[name].spread for name in continuous(sample)}
    return with_size_of_change(sample, changes)


def _gain(sample: Sample, severity: float, _: Generator) -> Applied:
    names = continuous(sample)
    after, gains = sample.with_columns({name: sample.numbers(name) * (1 + severity) for name in names}), []
    for name in names:
        known = np.isfinite(before := sample.numbers(name))
        if size := np.abs(before[known]).sum():
            gains.append(np.abs(after.numbers(name)[known]).sum() / size - 1)
    return Applied(after, ratio(sum(gains), len(gains)))


def _rounding(sample: Sample, severity: float, _: Generator) -> Applied:
    steps = {name: severity * sample.features[name].spread for name in continuous(sample)}
    changes = {name: np.rint(sample.numbers(name) / step) * step for name, step in steps.items() if step}
    # An error spread evenly over a step has a standard deviation of step / sqrt(12).
    return with_size_of_change(sample, changes, 12**0.5)


def _wrong_unit(sample: Sample, severity: float, rng: Generator) -> Applied:
    changes, eligible = {}, 0
    for name in continuous(sample):
        values = sample.numbers(name)
        changes[name] = np.where(rng.random(len(sample)) < severity, values * _UNIT_FACTOR, values)
        eligible += int((np.isfinite(values) & (values != 0)).sum())
    return with_share_changed(sample, changes, eligible)


NEEDS_CONTINUOUS = needs(continuous, "a continuous column that varies")
_MEASUREMENT_ENTRIES = tuple(
    Perturbation(name, "noise", meaning, severities, apply, NEEDS_CONTINUOUS, max_severity)
    for name, meaning, severities, apply, max_severity in (
        ("gaussian", "size of the noise, in standard deviations", (0.1, 0.25, 0.5, 1.0), _gaussian, np.inf),
        ("spikes", f"share of cells moved by {_SPIKE} standard deviations", (0.01, 0.03, 0.1), _spikes, 1),
        ("stuck", "share of cells that repeat the last good reading", (0.05, 0.15, 0.4), _stuck, 1),
        ("bias", "offset added, in standard deviations", (0.1, 0.25, 0.5, 1.0), _bias, np.inf),
        ("gain", "share by which values are too large", (0.05, 0.2, 0.5), _gain, np.inf),
        ("rounding", "step rounded to, in standard deviations", (0.25, 0.5, 1.0, 2.0), _rounding, np.inf),
        ("wrong-unit", f"share of non-zero cells multiplied by {_UNIT_FACTOR:,}", (0.01, 0.05, 0.2), _wrong_unit, 1),
    )
)


def _swappable(sample: Sample) -> list[str]:
    return varying(sample, (name for name in sample.targets if sample.features[name].kind != "continuous"))


def _written(sample: Sample) -> dict[str, Texts]:
    columns = {name: sample.columns[name] for name in filled(sample)}
    return {
        name: cells
        for name, cells in columns.items()
        if isinstance(cells, Texts) and any(isinstance(label, str) for label in cells.labels)
    }


def _swap(sample: Sample, severity: float, rng: Generator) -> Applied:
    changes: dict[str, Cells] = {}
    eligible = 0
    for name in _swappable(sample):
        cells = sample.columns[name]
        values: Any = (cells.codes if isinstance(cells, Texts) else cells).copy()
        known = values >= 0 if isinstance(cells, Texts) else np.isfinite(values)
        levels = np.flatnonzero(np.bincount(values[known])) if isinstance(cells, Texts) else np.unique(values[known])
        hit = np.flatnonzero(known & (rng.random(len(sample)) < severity))
        steps = rng.integers(1, len(levels), len(sample))[hit]
        values[hit] = levels[(np.searchsorted(levels, values[hit]) + steps) % len(levels)]
        changes[name] = Texts(values, cells.labels) if isinstance(cells, Texts) else values
        eligible += int(known.sum())
    return with_share_changed(sample, changes, eligible)


def _unseen(sample: Sample, severity: float, rng: Generator) -> Applied:
    changes, eligible = {}, 0
    for name, cells in _written(sample).items():
        known = cells.codes >= 0
        codes = np.where(known & (rng.random(len(sample)) < severity), len(cells.labels), cells.codes)
        changes[name] = Texts(codes, (*cells.labels, _not_among("unseen", cells.labels)))
        eligible += int(known.sum())
    return with_share_changed(sample, changes, eligible)


def _typos(sample: Sample, severity: float, rng: Generator) -> Applied:
    changes, eligible = {}, 0
    for name, cells in _written(sample).items():
        known, codes = cells.codes >= 0, cells.codes.copy()
        hit, draws = known & (rng.random(len(sample)) < severity), rng.random(len(cells.labels))
        taken, added = set(cells.labels), dict[str, int]()
        new_codes = np.arange(len(cells.labels))
        for code in np.flatnonzero(np.bincount(codes[hit])):
            typo = _not_among(_mistyped(str(cells.labels[code]), draws[code]), taken)
            new_codes[code] = added.setdefault(typo, len(cells.labels) + len(added))
        codes[hit] = new_codes[codes[hit]]
        changes[name] = Texts(codes, (*cells.labels, *added))
        eligible += int(known.sum())
    return with_share_changed(sample, changes, eligible)


def _mistyped(text: str, draw: float) -> str:
    """One character doubled, lost, or swapped with the next."""
    at, slip = divmod(int(draw * 3 * len(text.strip())), 3)
    at += len(text) - len(text.lstrip())
    before, character, after = text[:at], text[at : at + 1], text[at + 1 :]
    typo = (before + character * 2 + after, before + after, before + after[:1] + character + after[1:])[slip]
    return typo if typo.strip() else text + "x"


def _not_among(text: str, taken: Container[object]) -> str:
    while text in taken:
        text += text[-1]
    return text


_NEEDS_TEXT = needs(_written, "a text column")
_NEEDS_LEVELS = needs(_swappable, "a text or discrete column that varies")
_SHARES = (0.05, 0.15, 0.4)
_CATEGORY_ENTRIES = (
    Perturbation("swap", "noise", "share of cells given another category", _SHARES, _swap, _NEEDS_LEVELS, 1),
    Perturbation("unseen", "noise", "share of text cells given a new label", _SHARES, _unseen, _NEEDS_TEXT, 1),
    Perturbation("typos", "noise", "share of text cells with a typo", _SHARES, _typos, _NEEDS_TEXT, 1),
)
ENTRIES = _MEASUREMENT_ENTRIES + _CATEGORY_ENTRIES
