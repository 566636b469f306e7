"""Dataframes of other libraries, and columns of Python values."""

import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import quoted
from suffice.tables._engines.duck import DuckQuery
from suffice.tables._engines.query import engine_of
from suffice.tables._engines.spark import SparkQuery
from suffice.tables._table import RawTable, alias, check_width, sheet_of


def read_frame(data: Any, name: str) -> RawTable:
    """A sheet for a Polars, pandas, Arrow, DuckDB or Spark frame, or a mapping of columns."""
    library = type(data).__module__.partition(".")[0].lstrip("_")
    if isinstance(data, pl.DataFrame | pl.LazyFrame):
        return sheet_of(name, data.lazy())
    if library in ("pandas", "geopandas") and hasattr(data, "columns"):
        return sheet_of_columns(name, _pandas_columns(data))
    if isinstance(data, Mapping):
        return sheet_of_columns(name, list(data.items()))
    if library == "pyarrow" and hasattr(data, "column_names"):
        columns = [_from_arrow(cells).alias(alias(position)) for position, cells in enumerate(data.columns)]
        return RawTable(name, tuple(map(str.strip, data.column_names)), pl.DataFrame(columns).lazy())
    if library == "scipy" and hasattr(data, "toarray"):
        data = data.toarray()
    if hasattr(data, "__array_interface__") and hasattr(data, "dtype"):
        return _from_array(data, name)
    if engine_of(data):
        return _collected(data, name)
    if hasattr(data, "__arrow_c_stream__") and (hasattr(data, "columns") or hasattr(data, "schema")):
        return sheet_of(name, pl.DataFrame(data).lazy())
    raise InputError(
        f"Cannot read a {type(data).__name__} as a table. Give a path, a dataframe, an array or a dict of columns."
    )


def _from_arrow(cells: Any) -> pl.Series:
    """Polars has no decimals of 256 bits, but their numerals are typed like a file's."""
    return pl.Series(cells.cast("string") if str(cells.type).startswith("decimal256") else cells)


def _from_array(array: Any, name: str) -> RawTable:
    """Columns are called x0, x1, ..., as in scikit-learn, unless the array names them."""
    import numpy as np  # Reading a file needs none.

    if array.dtype.names:
        return sheet_of_columns(name, [(field, array[field]) for field in array.dtype.names])
    if array.ndim not in (1, 2):
        raise InputError(f"{name} is an array of {array.ndim} dimensions. Reshape it to rows and columns.")
    if isinstance(array, np.ma.MaskedArray):
        array = np.array(array.tolist(), dtype=object)  # Masked cells become None.
    columns = np.atleast_2d(np.asarray(array).T)
    check_width(name, len(columns))
    return sheet_of_columns(name, [(f"x{position}", cells) for position, cells in enumerate(columns)])


def _collected(data: Any, name: str) -> RawTable:
    query = (DuckQuery if engine_of(data) == "duckdb" else SparkQuery).of(data, name)
    remedy = "Filter or sample it there; audit, certify, complete and decide can run in the engine."
    rows = query.in_order(remedy)
    message = f"The rows of the {query.engine} frame were brought into memory. Select only the columns that are needed."
    return RawTable(name, tuple(map(str.strip, data.columns)), rows.lazy(), (Finding("collected", message),))


def _pandas_columns(frame: Any) -> list[tuple[Any, Any]]:
    named_levels = [level for level in frame.index.names if level is not None and level not in frame.columns]
    columns = [(level, frame.index.get_level_values(level).to_series()) for level in named_levels]
    if frame.index.names == [None] and frame.index.inferred_type == "string":
        columns.append(("", frame.index.to_series()))  # As it would be in the frame's CSV file.
    columns += [(name, frame.iloc[:, position]) for position, name in enumerate(frame.columns)]
    return [(".".join(map(str, name)) if isinstance(name, tuple) else name, cells) for name, cells in columns]


def _unboxed(cells: Any) -> Any:
    """A pandas column in a form that Polars reads, with or without PyArrow."""
    try:
        converted = pl.Series(cells)
        if converted.dtype != pl.Object and not converted.dtype.is_extension():
            return converted
    except (
        ImportError,
        AttributeError,
        TypeError,
        ValueError,
        NotImplementedError,
        OverflowError,
        pl.exceptions.PolarsError,
    ):
        pass  # Mixed types, or no PyArrow: go cell by cell.
    return [None if empty else value for value, empty in zip(cells.tolist(), cells.isna().tolist(), strict=True)]


def sheet_of_columns(name: str, columns: Sequence[tuple[Any, Any]]) -> RawTable:
    series = [_series(name, key, cells).alias(alias(position)) for position, (key, cells) in enumerate(columns)]
    for (key, _), cells in zip(columns, series, strict=True):
        if len(cells) != len(series[0]):
            raise InputError(
                f"{name}, column {quoted(key)} has {len(cells)} values, but {quoted(columns[0][0])} has "
                f"{len(series[0])} (ragged columns). Make them equally long."
            )
    return RawTable(name, tuple(_encodable(str(key)).strip() for key, _ in columns), pl.DataFrame(series).lazy())


def _series(name: str, key: Any, cells: Any) -> pl.Series:
    """A typed column where all the values have one type; else text, which is typed like a file's."""
    if isinstance(cells, pl.Series):
        return cells
    if type(cells).__module__.startswith("pandas") and hasattr(cells, "isna") and cells.ndim == 1:
        return _series(name, key, _unboxed(cells))
    if getattr(getattr(cells, "dtype", None), "kind", "O") in "biuf" and cells.ndim == 1:
        return pl.Series(cells)
    if isinstance(cells, str | bytes | Mapping) or not hasattr(cells, "__iter__") or getattr(cells, "ndim", 1) != 1:
        raise InputError(f"{name}, column {quoted(key)} must be a list of values, not {type(cells).__name__}.")
    values = [None if isinstance(value, float) and value != value else value for value in cells]
    types = set(map(type, values)) - {type(None)}
    if types == {bool}:
        return pl.Series(values, dtype=pl.Boolean)
    are_numbers = bool not in types and all(issubclass(kind, numbers.Real) for kind in types)
    if are_numbers and not any(isinstance(value, numbers.Integral) and abs(int(value)) >= 2**53 for value in values):
        return pl.Series([None if value is None else float(value) for value in values], dtype=pl.Float64)
    return pl.Series([None if value is None else _encodable(str(value)) for value in values], dtype=pl.String)


def _encodable(text: str) -> str:
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()
