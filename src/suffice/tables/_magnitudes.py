"""Scores and inputs are squared and multiplied, so their size must leave room for that."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from suffice._base._errors import InputError
from suffice._base._format import quoted

_LARGEST = 1e50


def check_magnitudes(source: str, values: NDArray[np.float64], names: Sequence[str]) -> None:
    """`values` is rows by named columns, with NaN for an empty cell."""
    sizes = np.abs(values, dtype=np.float64)
    for row, place in np.argwhere(sizes > _LARGEST)[:1]:
        raise InputError(
            f"{source}, column {quoted(names[place])}, row {row + 1}: {values[row, place]} is infinite or too large to "
            "average. Rescale the column, or leave the cell empty if there is no value."
        )
    largest = np.fmax.reduce(sizes, axis=0, initial=0)
    for place in np.flatnonzero((largest > 0) & (largest < 1 / _LARGEST))[:1]:
        raise InputError(
            f"{source}, column {quoted(names[place])}: every value is below {1 / _LARGEST:g} in size, too small "
            "for a spread to be computed. Rescale the column, or take logarithms."
        )
