"""Sets of probe vectors, from tables or arrays, brought to the same coordinates."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import join_names, quoted
from suffice._base._source import Source
from suffice.completeness._bound.arrays import array_numbers, column_numbers, refuse_cells
from suffice.completeness._bound.inputs import Labels, check_names
from suffice.completeness._bound.quantities import is_array
from suffice.stats._arrays import Floats
from suffice.tables._columns import as_text
from suffice.tables._names import matching_name
from suffice.tables._open import open_table, reading_errors
from suffice.tables._table import Table

_NAME, _PRICE = "probe", "price"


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
        own, wanted = self.coordinates.names, other.coordinates.names
        if self.coordinates.positional != other.coordinates.positional:
            raise InputError(
                f"Of {other.option} and {self.option}, one is an array and one a table, so their coordinates "
                "cannot be matched. Give both as tables, or both as arrays."
            )
        if self.coordinates.positional and len(own) != len(wanted):
            raise InputError(
                f"{self.option} has {len(own)} coordinates, but {other.option} has {len(wanted)}. "
                "Give a row for each probe and a column for each coordinate."
            )
        matches = [matching_name(name, own) for name in wanted]
        order = [found[0] for found in matches if len(found) == 1]
        if len(order) < len(wanted) or sorted(order) != list(range(len(own))):
            odd = [name for name in (*wanted, *own) if (name in own) != (name in wanted)]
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
    coordinates = [table.resolve(own, option) for own in table.names if own not in (name, *price)]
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
