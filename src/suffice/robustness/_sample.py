"""Rows as perturbations see them, whatever kind of table they came from. Arrays are shared, so never change one."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from suffice.robustness._images import ImageFiles
from suffice.stats._arrays import Booleans, Floats, Integers


@dataclass(frozen=True)
class Texts:
    """Categories or free text, as positions in `labels`; -1 is empty. New labels go at the end."""

    codes: Integers
    labels: tuple[Any, ...]


Cells = Floats | Texts
"""A column. Among numbers, NaN is empty."""


@dataclass(frozen=True)
class Feature:
    """An input column, described from the clean rows."""

    kind: Literal["continuous", "discrete", "text", "sentences"]
    centre: float = 0.0
    spread: float = 0.0
    """The standard deviation."""
    limits: tuple[float, float] | None = None
    """For a column of whole-number type: the range that the type can hold."""


@dataclass(frozen=True)
class Sample:
    """Perturbing keeps every row in its place. A change of population only marks the rows that are `kept`."""

    features: Mapping[str, Feature]
    columns: Mapping[str, Cells]
    targets: tuple[str, ...]
    """The columns that a perturbation may change. The others may still drive it. Sentences are not among them."""
    truth: Floats
    """Positions among the labels, or measurements."""
    classes: int
    """How many labels there are; 0 for measurements."""
    rows: Integers
    """Each row's position in the user's table."""
    images: Any = None
    """`ImageFiles`, or floats as rows by height by width, and perhaps by channels. There are then no columns."""
    pixel_range: tuple[float, float] = (0.0, 1.0)
    time: Floats | None = None
    """Without it, the order of the rows stands for time."""
    site: Integers | None = None
    kept: Booleans | None = None
    changed: frozenset[str] = frozenset()
    images_changed: bool = False
    native: Any = None
    """The very table that a user's own perturbation returned."""
    sentences: tuple[str, ...] = ()
    """The columns that a perturbation of text may change."""
    choices: tuple[str, ...] = ()
    """The columns that hold the options of multiple choice."""
    choice_labels: tuple[int, ...] = ()
    """For each of those, the label that picks it. Empty if the answer is the option's own text."""
    references: Any = None
    """For generated answers: each row's target, as the user's scorer gets it."""
    has_target: bool = True
    """Without one, the truth is what the model answers on clean rows."""

    def __len__(self) -> int:
        return len(self.truth)

    @property
    def inputs_changed(self) -> bool:
        return bool(self.changed) or self.images_changed or self.native is not None

    @property
    def running_text(self) -> list[str]:
        """The columns of sentences and of options, whether or not they may be changed."""
        return [name for name, feature in self.features.items() if feature.kind == "sentences"]

    def numbers(self, name: str) -> Floats:
        cells = self.columns[name]
        assert not isinstance(cells, Texts)
        return cells

    def empty(self, name: str) -> Booleans:
        cells = self.columns[name]
        return cells.codes < 0 if isinstance(cells, Texts) else np.isnan(cells)

    def with_columns(self, changes: Mapping[str, Cells]) -> "Sample":
        """Numbers are rounded where the column's type holds only whole ones."""
        fitted = dict(changes)
        for name, cells in changes.items():
            if (limits := self.features[name].limits) and not isinstance(cells, Texts):
                fitted[name] = np.clip(np.rint(cells), *limits)
        return replace(self, columns={**self.columns, **fitted}, changed=self.changed | set(changes), native=None)

    def blanked(self, where: Mapping[str, Booleans]) -> "Sample":
        changes: dict[str, Cells] = {}
        for name, rows in where.items():
            cells = self.columns[name]
            if isinstance(cells, Texts):
                changes[name] = Texts(np.where(rows, -1, cells.codes), cells.labels)
            else:
                changes[name] = np.where(rows, np.nan, cells)
        return self.with_columns(changes)

    def with_images(self, images: Any) -> "Sample":
        fitted = images if isinstance(images, ImageFiles) else np.clip(images, *self.pixel_range)
        return replace(self, images=fitted, images_changed=True, native=None)

    def keeping(self, rows: Booleans) -> "Sample":
        return replace(self, kept=rows if self.kept is None else rows & self.kept)

    def take(self, rows: Any) -> "Sample":
        """Some rows by position or slice, in that order. They may repeat."""

        def part(values: Any) -> Any:
            return None if values is None else values[rows]

        return replace(
            self,
            columns={name: cells_at(cells, rows) for name, cells in self.columns.items()},
            truth=self.truth[rows],
            rows=self.rows[rows],
            images=part(self.images),
            time=part(self.time),
            site=part(self.site),
            kept=part(self.kept),
            references=part(self.references),
            native=None if self.native is None else self.native.take(rows),
        )

    def differs_from(self, clean: "Sample") -> Booleans:
        """The rows whose inputs are not those of `clean`."""
        if self.images_changed and isinstance(self.images, ImageFiles):
            return np.ones(len(self), dtype=bool)
        differs = np.full(len(self), self.native is not None)
        for name in self.changed:
            differs |= cells_differ(self.columns[name], clean.columns[name])
        if self.images_changed:
            differs |= (self.images != clean.images).reshape(len(self), -1).any(axis=1)
        return differs


def cells_at(cells: Cells, rows: Any) -> Cells:
    return Texts(cells.codes[rows], cells.labels) if isinstance(cells, Texts) else cells[rows]


def cells_differ(one: Cells, other: Cells) -> Booleans:
    if isinstance(one, Texts) and isinstance(other, Texts):
        return np.asarray(one.codes != other.codes)
    assert not isinstance(one, Texts)
    assert not isinstance(other, Texts)
    return np.asarray((one != other) & ~(np.isnan(one) & np.isnan(other)))


def recoded(cells: Texts, labels: tuple[Any, ...]) -> Texts:
    """The same values, with codes that agree with `labels`."""
    known = {label: code for code, label in enumerate(labels)}
    codes = np.array([*(known.setdefault(label, len(known)) for label in cells.labels), -1])
    return Texts(codes[cells.codes], tuple(known))
