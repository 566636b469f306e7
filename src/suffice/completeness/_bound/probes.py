"""Sets of probe vectors, from tables or arrays, and what the measured ones can see."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import join_names, number, pluralize, quoted
from suffice._base._source import Source
from suffice.completeness._bound.inputs import Labels, array_numbers, check_names, column_numbers, refuse_cells
from suffice.completeness._bound.options import is_array
from suffice.stats._arrays import Floats
from suffice.tables._columns import as_text
from suffice.tables._names import matching_name
from suffice.tables._open import open_table, reading_errors
from suffice.tables._table import Table

_NAME, _PRICE = "probe", "price"
NEARLY_DEPENDENT = 1e-3
"""A direction that unit probes see more weakly than this may be an artefact of rounding."""
_DEPENDENT = 1e-8
_NOISE = 1e-14


@dataclass(frozen=True)
class Probes:
    option: str
    labels: Labels
    coordinates: Labels
    vectors: Floats
    """A row for each probe."""
    prices: Floats | None = None
    findings: tuple[Finding, ...] = ()

    def aligned_with(self, other: "Probes") -> "Probes":
        """These probes in the other's order of coordinates."""
        names, wanted = self.coordinates.names, other.coordinates.names
        if self.coordinates.positional != other.coordinates.positional:
            raise InputError(
                f"Of {other.option} and {self.option}, one is an array and one a table, so their coordinates "
                "cannot be matched. Give both as tables, or both as arrays."
            )
        if self.coordinates.positional and len(names) != len(wanted):
            raise InputError(
                f"{self.option} has {len(names)} coordinates, but {other.option} has {len(wanted)}. "
                "Give a row for each probe and a column for each coordinate."
            )
        matches = [matching_name(name, names) for name in wanted]
        order = [found[0] for found in matches if len(found) == 1]
        if len(order) < len(wanted) or sorted(order) != list(range(len(names))):
            odd = [name for name in (*wanted, *names) if (name in names) != (name in wanted)]
            raise InputError(
                f"{other.option} and {self.option} need the same coordinate columns, but only one of them has "
                f"{join_names([quoted(name) for name in odd])}. Correct the header, or add the column with zeros."
            )
        return replace(self, coordinates=other.coordinates, vectors=self.vectors[:, order])

    def priced(self, prices: Any) -> Floats:
        """Each probe's price: from the option, else from its column, else 1."""
        if prices is None:
            found = np.ones(len(self.vectors)) if self.prices is None else self.prices
        elif not is_array(prices):
            check_names(prices, "--prices", self.labels)
            found = np.array([prices[name] for name in self.labels.names])
        elif self.labels.positional:
            found = array_numbers(prices, "--prices")
        else:
            raise InputError("--prices is an array, but the pool's probes have names. Give a dict by name.")
        if found.shape != (len(self.vectors),) or not (found > 0).all():
            raise InputError(f"The pool needs a price above 0 for each of its {len(self.vectors):,} probes.")
        return found


def read_probes(source: Source, option: str, noun: str) -> Probes:
    if is_array(source.data):
        vectors = np.atleast_2d(array_numbers(source.data, option))
        if np.isnan(vectors).any():
            raise InputError(f"{option} holds NaN. Give every probe a number for every coordinate.")
        rows, columns = (tuple(map(str, range(size))) for size in vectors.shape)
        return Probes(option, Labels(noun, rows, True), Labels("coordinate", columns, True), vectors)
    # --text names columns of the candidates.
    table = open_table(replace(source, reading=replace(source.reading, text=())))
    name = table.resolve(_NAME, f"{option} names its probes there")
    price = [table.resolve(_PRICE, option)] if table.has(_PRICE) and option == "--pool" else []
    coordinates = [table.resolve(column, option) for column in table.names if column not in (name, *price)]
    if not coordinates:
        raise InputError(f"{table.name} ({option}) has no coordinates. Add a column for each.")
    columns_read = [*coordinates, *price]
    values, findings = column_numbers(table, columns_read)
    refuse_cells(table, columns_read, np.isnan(values), "is empty. Write a number: 0 where a probe has no weight.")
    return Probes(
        option,
        Labels(noun, _names(table, name, option)),
        Labels("coordinate", tuple(coordinates)),
        values[:, : len(coordinates)],
        values[:, -1] if price else None,
        (*table.findings, *findings),
    )


def _names(table: Table, column: str, option: str) -> tuple[str, ...]:
    with reading_errors(table.name):
        names = table.frame.select(as_text(table, column)).collect().to_series()
    problem = f"is empty or repeated. Give each probe of {option} a name of its own."
    refuse_cells(table, [column], (names.is_null() | names.is_duplicated()).to_numpy()[:, None], problem)
    return tuple(names)


@dataclass(frozen=True)
class ProbeSpan:
    """The singular value decomposition of the probes, each scaled to length 1 so that its units do not matter."""

    lengths: Floats
    mixing: Floats
    """Orthonormal columns: the patterns of readings that are possible."""
    strengths: Floats
    basis: Floats
    """Orthonormal rows: the measured directions."""
    leak: Floats
    """How much each unit probe sees of the directions that were too weak to count as measured."""

    @classmethod
    def of(cls, probes: Probes) -> "ProbeSpan":
        sizes = lengths(probes.vectors)
        if not sizes.all():
            name = probes.labels.names[int(sizes.argmin())]
            raise InputError(f"The probe {quoted(name)} of {probes.option} is all zeros. Correct or remove it.")
        mixing, strengths, basis = np.linalg.svd(probes.vectors / sizes[:, None], full_matrices=False)
        rank = int((strengths > _DEPENDENT).sum())
        weak = np.where(strengths > _NOISE, strengths, 0)[rank:]
        leak = np.linalg.norm(mixing[:, rank:] * weak, axis=1)
        return cls(sizes, mixing[:, :rank], strengths[:rank], basis[:rank], leak)

    @property
    def rank(self) -> int:
        return len(self.strengths)

    @property
    def is_redundant(self) -> bool:
        return self.rank < len(self.lengths)

    @property
    def weakest(self) -> float:
        return float(self.strengths[-1])

    def findings(self) -> Iterator[Finding]:
        if self.is_redundant:
            message = (
                f"The {len(self.lengths):,} measured probes span only {pluralize(self.rank, 'direction')}: some are "
                "combinations of the others. The radius has to cover every other direction."
            )
            yield Finding("dependent-probes", message, details={"probes": len(self.lengths), "rank": self.rank})
        if self.weakest < NEARLY_DEPENDENT:
            message = (
                f"The measured probes are nearly dependent: along one direction, errors grow "
                f"{number(1 / self.weakest, 2)} times. If they differ only by rounding, that direction is not really "
                "measured and the residual sizes are too small. Remove the redundant probe, or give the readings "
                "with their --error."
            )
            yield Finding("nearly-dependent-probes", message, "warning", {"amplification": 1 / self.weakest})

    def unseen(self, vectors: Floats) -> Floats:
        """The part of each vector, along the last axis, that is outside the span."""
        return without(vectors, self.basis, lengths(vectors))


def lengths(vectors: Floats) -> Floats:
    found: Floats = np.hypot.reduce(vectors, axis=-1, initial=0)  # Squares could underflow.
    return found


def without(vectors: Floats, basis: Floats, full_lengths: Floats) -> Floats:
    """The vectors less their projection on orthonormal rows. What is only rounding noise becomes zero."""
    rest = vectors - (vectors @ basis.T) @ basis
    return np.where((lengths(rest) <= _NOISE * full_lengths)[..., None], 0.0, rest)
