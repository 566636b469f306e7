"""Perturbations that come and go over a stream."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from suffice._base._errors import InputError
from suffice._base._format import quoted
from suffice.robustness._catalogue.base import Perturbation
from suffice.robustness._catalogue.select import select
from suffice.robustness._dataset import Dataset
from suffice.robustness._sample import Cells, Sample, Texts, recoded
from suffice.stats._arrays import Booleans, Floats

_FORM = re.compile(
    r"(?P<kind>sudden|gradual|seasonal|passing)\s+(?P<what>\S+)(?P<when>(?:\s+(?:at|from|to|every)\s+[\d.]+)*)"
)
_USUAL = {
    "sudden": {"from": 0.4},
    "gradual": {"from": 0.3, "to": 0.8},
    "seasonal": {"from": 0.2, "every": 0.2},
    "passing": {"from": 0.4, "to": 0.5},
}
_EXAMPLES = "'sudden concept-shift=0.3 at 0.4', 'gradual bias=1 from 0.3 to 0.8' or 'seasonal gain=0.5 every 0.25'"
_LEVELS = 8


@dataclass(frozen=True)
class ScheduledChange:
    """Places are rows of the stream."""

    kind: str
    perturbation: Perturbation
    start: float
    end: float
    cycle: float

    def intensity(self, rows: int) -> Floats:
        """From 0 to 1 for each row, in a few steps."""
        since = np.arange(rows) - self.start
        if self.kind == "gradual":
            level = np.clip(since / (self.end - self.start), 0, 1)
        elif self.kind == "seasonal":
            level = (since >= 0) * np.sin(np.pi * since / self.cycle) ** 2
        else:
            level = ((since >= 0) & (np.arange(rows) < self.end)).astype(float)
        return np.asarray(np.round(level * _LEVELS) / _LEVELS)


def read_schedule(entries: Sequence[Any], dataset: Dataset) -> list[ScheduledChange]:
    """An entry is text, or in Python a pair such as ('sudden at 0.4', function)."""
    is_one_pair = len(entries) == 2 and isinstance(entries[0], str) and callable(entries[1])
    return [_change(entry, dataset) for entry in ([entries] if is_one_pair else entries)]


def _change(entry: Any, dataset: Dataset) -> ScheduledChange:
    is_pair = isinstance(entry, list | tuple) and len(entry) == 2
    text = re.sub(r"^\w+", r"\g<0> _", str(entry[0]).strip()) if is_pair else str(entry).strip()
    form = _FORM.fullmatch(text)
    words = form["when"].replace(" at ", " from ").split() if form else []
    if (
        form is None
        or set(words[::2]) - set(_USUAL[form["kind"]])
        or any(word.count(".") > 1 or word == "." for word in words)
    ):
        raise InputError(f"--schedule: cannot read {quoted(entry)}. Write, for example, {_EXAMPLES}.")
    rows = len(dataset.clean)
    given = _USUAL[form["kind"]] | dict(zip(words[::2], map(float, words[1::2]), strict=True))
    places = {word: place * rows if place <= 1 else place for word, place in given.items()}
    start, end, cycle = places["from"], places.get("to", np.inf), places.get("every", 1)
    if not start < min(end, rows) or cycle <= 0:
        raise InputError(f"--schedule: {quoted(entry)} must start before it ends, and within the {rows:,} rows.")
    chosen, _ = select([entry[1] if is_pair else form["what"]], None, dataset)
    if len(chosen) != 1:
        raise InputError(f"--schedule: {quoted(entry)} must name one perturbation, not a family.")
    return ScheduledChange(form["kind"], chosen[0], start, end, cycle)


def scheduled(sample: Sample, changes: Sequence[ScheduledChange], seed: int) -> Sample:
    """The stream with each change at its place. Rows that a change of population turns away are marked, not removed."""
    for place, change in enumerate(changes):
        perturbation, before, intensity = change.perturbation, sample, change.intensity(len(sample))
        # Chains and plain functions have no severities in between, so for them the share of rows rises instead.
        scales = perturbation.realised_meaning is None
        if not scales:
            intensity = (np.random.default_rng([seed, place, 1]).random(len(sample)) < intensity).astype(float)
        for level in np.unique(intensity[intensity > 0]):
            rng = np.random.default_rng([seed, place])
            changed = perturbation.apply(before, level * max(perturbation.severities), rng).sample
            sample = _mixed(sample, changed, intensity == level)
    return sample


def _mixed(sample: Sample, other: Sample, rows: Booleans) -> Sample:
    """`sample`, with these rows from `other`."""

    def cells(old: Cells, new: Cells) -> Cells:
        if isinstance(old, Texts) and isinstance(new, Texts):
            new = recoded(new, old.labels)
            return Texts(np.where(rows, new.codes, old.codes), new.labels)
        return np.where(rows, np.asarray(new), np.asarray(old))

    mixed = sample.with_columns({name: cells(sample.columns[name], other.columns[name]) for name in other.changed})
    if other.images_changed:
        mixed = mixed.with_images(
            np.where(rows.reshape(-1, *[1] * (other.images.ndim - 1)), other.images, sample.images)
        )
    if other.kept is not None:
        mixed = mixed.keeping(other.kept | ~rows)
    return replace(mixed, truth=np.where(rows, other.truth, sample.truth))
