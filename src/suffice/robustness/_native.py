"""The user's own kind of table: reading its cells, and making copies of it with some of them changed.

A changed column keeps its type, unless that type cannot hold an empty cell: it then becomes a float.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from suffice._base._errors import InputError
from suffice.robustness._sample import Cells, Texts

_MOST_DENSE_CELLS = 20_000_000
_MOST_DENSE_COLUMNS = 1000


@dataclass(frozen=True)
class Native(ABC):
    data: Any

    @property
    @abstractmethod
    def names(self) -> list[str]: ...

    @abstractmethod
    def cells(self, name: str) -> Cells | None:
        """None for a column that is neither numbers nor text, such as dates."""

    @abstractmethod
    def dtype(self, name: str) -> Any:
        """A NumPy type, for a column of numbers."""

    @abstractmethod
    def select(self, names: Sequence[str]) -> Self: ...

    @abstractmethod
    def build(self, rows: Any, changes: Mapping[str, Cells]) -> Any:
        """A fresh table of these rows, which a model is free to change."""

    def __len__(self) -> int:
        return len(self.data)

    def take(self, rows: Any) -> Self:
        return replace(self, data=self.build(np.arange(len(self))[rows], {}))


def cells_of(values: Any) -> Cells | None:
    values = np.asarray(values)
    if values.ndim != 1 or values.dtype.kind not in "biufOUT":
        return None
    if values.dtype.kind in "biuf":
        return np.array(values, dtype=float)
    plain = [None if value is None or value != value else value for value in values.tolist()]
    if all(value is None or isinstance(value, int | float) for value in plain):
        return np.array(plain, dtype=float)
    if not all(value is None or isinstance(value, str | int | float) for value in plain):
        return None
    known: dict[Any, int] = {}
    codes = [-1 if value is None else known.setdefault(value, len(known)) for value in plain]
    return Texts(np.array(codes), tuple(known))


def as_array(cells: Cells, dtype: Any, empty: Any = None) -> Any:
    if isinstance(cells, Texts):
        values = np.array([*cells.labels, empty], dtype=object)[cells.codes]
        return values.astype(str) if dtype.kind == "U" and (cells.codes >= 0).all() else values
    return cells.copy() if dtype.kind in "biu" and np.isnan(cells).any() else cells.astype(dtype)


class ColumnDict(Native):
    @property
    def names(self) -> list[str]:
        return list(map(str, self.data))

    def __len__(self) -> int:
        return len(next(iter(self.data.values()), ()))

    def _array(self, name: str) -> Any:
        values = self.data[list(self.data)[self.names.index(name)]]
        has_text = isinstance(values, list | tuple) and any(isinstance(value, str) for value in values)
        return np.asarray(values, dtype=object if has_text else None)

    def cells(self, name: str) -> Cells | None:
        return cells_of(self._array(name))

    def dtype(self, name: str) -> Any:
        return self._array(name).dtype

    def select(self, names: Sequence[str]) -> Self:
        keys = dict(zip(self.names, self.data, strict=True))
        return replace(self, data={keys[name]: self.data[keys[name]] for name in names})

    def build(self, rows: Any, changes: Mapping[str, Cells]) -> Any:
        built = {}
        for key, values in self.data.items():
            array = self._array(str(key))
            array = as_array(changes[str(key)], array.dtype) if str(key) in changes else array[rows]
            built[key] = array.tolist() if isinstance(values, list | tuple) else array
        return built


@dataclass(frozen=True)
class Array(Native):
    """Columns are named x0, x1, and so on. An array of more than two dimensions holds images, and has none."""

    as_list: bool = False
    selected: tuple[str, ...] = ()
    """Columns keep their names when others are left out."""

    @property
    def names(self) -> list[str]:
        if self.selected:
            return list(self.selected)
        return [f"x{place}" for place in range(self._columns.shape[1])] if self.data.ndim < 3 else []

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.names)}

    @property
    def _columns(self) -> Any:
        return self.data.reshape(len(self.data), -1)

    def cells(self, name: str) -> Cells | None:
        return cells_of(self._columns[:, self._places[name]])

    def dtype(self, name: str) -> Any:
        return self.data.dtype

    def select(self, names: Sequence[str]) -> Self:
        places = [self._places[name] for name in names]
        return self if list(names) == self.names else replace(self, data=self.data[:, places], selected=tuple(names))

    def take(self, rows: Any) -> Self:
        return replace(self, data=self.data[rows])

    def build(self, rows: Any, changes: Mapping[str, Cells]) -> Any:
        built = self.data[rows]
        columns = {self._places[name]: as_array(cells, built.dtype) for name, cells in changes.items()}
        built = built.astype(np.result_type(built, *{values.dtype for values in columns.values()}), copy=False)
        for place, values in columns.items():
            built[(slice(None), place)[: built.ndim]] = values
        return built.tolist() if self.as_list else built


class PandasFrame(Native):
    @property
    def names(self) -> list[str]:
        return list(map(str, self.data.columns))

    def _series(self, name: str) -> Any:
        return self.data.iloc[:, self.names.index(name)]

    def cells(self, name: str) -> Cells | None:
        series = self._series(name)
        if series.dtype.name == "category":
            return Texts(series.cat.codes.to_numpy(np.int64), tuple(series.cat.categories))
        if series.dtype.kind in "biuf":
            return np.asarray(series.to_numpy(float, na_value=np.nan, copy=True))
        if series.dtype.name == "object" or series.dtype.kind not in "OU":
            return cells_of(series.where(series.notna(), None)) if series.dtype.name == "object" else None
        codes, labels = series.factorize()
        is_text = all(isinstance(label, str) for label in labels[:10])
        return Texts(codes.astype(np.int64), tuple(labels.tolist())) if is_text else None

    def dtype(self, name: str) -> Any:
        dtype = self._series(name).dtype
        return getattr(dtype, "numpy_dtype", dtype)

    def select(self, names: Sequence[str]) -> Self:
        return replace(self, data=self.data.iloc[:, [self.names.index(name) for name in names]])

    def build(self, rows: Any, changes: Mapping[str, Cells]) -> Any:
        import pandas as pd

        columns = {}
        for place, (key, series) in enumerate(self.data.items()):
            cells, dtype = changes.get(str(key)), series.dtype
            if cells is None:
                values = series.array.take(rows)
            elif isinstance(dtype, np.dtype):
                values = as_array(cells, dtype, np.nan)
            elif not isinstance(cells, Texts):
                values = pd.array(cells, dtype="Float64").astype(dtype)
            elif dtype.name == "category":
                values = pd.Categorical.from_codes(cells.codes, list(cells.labels), ordered=dtype.ordered)
            else:
                values = pd.array(list(cells.labels), dtype=dtype).take(cells.codes, allow_fill=True)
            # Left to itself, pandas would turn a column of objects into one of strings.
            columns[place] = pd.Series(values, dtype=object, copy=False) if dtype.name == "object" else values
        frame = pd.DataFrame(columns, copy=False)
        frame.index, frame.columns = self.data.index.take(rows), self.data.columns
        return frame


class PolarsFrame(Native):
    @property
    def names(self) -> list[str]:
        return list(self.data.columns)

    def cells(self, name: str) -> Cells | None:
        series = self.data[name]
        if series.dtype.is_numeric() or series.dtype == pl.Boolean:
            return np.asarray(series.cast(pl.Float64).to_numpy())
        if series.dtype not in (pl.String, pl.Categorical, pl.Enum):
            return None
        labels = series.cast(pl.String).drop_nulls().unique(maintain_order=True)
        codes = series.cast(pl.String).cast(pl.Enum(labels)).to_physical().cast(pl.Int64).fill_null(-1)
        return Texts(codes.to_numpy(), tuple(labels))

    def dtype(self, name: str) -> Any:
        series = self.data[name]
        return (
            series.head(0).to_numpy().dtype
            if series.dtype.is_integer() or series.dtype == pl.Boolean
            else np.dtype(float)
        )

    def select(self, names: Sequence[str]) -> Self:
        return replace(self, data=self.data[list(names)])

    def take(self, rows: Any) -> Self:
        return replace(self, data=self.data[np.arange(len(self))[rows]])

    def build(self, rows: Any, changes: Mapping[str, Cells]) -> Any:
        columns = []
        for name, dtype in self.data.schema.items():
            if (cells := changes.get(name)) is None:
                columns.append(self.data[name].gather(rows))
            elif isinstance(cells, Texts):
                if isinstance(dtype, pl.Enum):
                    dtype = pl.Enum(list(dict.fromkeys([*dtype.categories, *cells.labels])))
                columns.append(pl.Series(name, [*cells.labels, None], dtype).gather(cells.codes))
            else:
                columns.append(pl.Series(name, cells, nan_to_null=True).cast(dtype, strict=False))
        return pl.DataFrame(columns)


@dataclass(frozen=True)
class ArrowTable(PolarsFrame):
    schema: Any = None

    def build(self, rows: Any, changes: Mapping[str, Cells]) -> Any:
        import pyarrow as pa

        types = [(name, self.schema.field(name).type) for name in self.names]
        return super().build(rows, changes).to_arrow().cast(pa.schema(types))


class FrameAsArray(PolarsFrame):
    """A file's columns, which keep their names for the user, but reach the model as an array."""

    def build(self, rows: Any, changes: Mapping[str, Cells]) -> Any:
        return super().build(rows, changes).to_numpy(writable=True)


@dataclass(frozen=True)
class SparseMatrix(Native):
    """Columns are named as an array's are. Only those in `places` can be read and changed."""

    places: tuple[int, ...]
    layout: str

    @classmethod
    def of(cls, matrix: Any) -> "SparseMatrix":
        rows, width = matrix.tocsr(), matrix.shape[1]
        fullest = np.argsort(-np.bincount(rows.indices, minlength=width), kind="stable")
        count = int(np.clip(_MOST_DENSE_CELLS // max(1, matrix.shape[0]), 1, _MOST_DENSE_COLUMNS))
        return cls(rows, tuple(sorted(fullest[:count].tolist())), matrix.format)

    def __len__(self) -> int:
        return int(self.data.shape[0])

    @property
    def names(self) -> list[str]:
        return [f"x{place}" for place in self.places]

    def cells(self, name: str) -> Cells | None:
        return cells_of(self.data[:, [int(name[1:])]].toarray().ravel())

    def dtype(self, name: str) -> Any:
        return self.data.dtype

    def select(self, names: Sequence[str]) -> Self:
        if list(names) != self.names:
            raise InputError("A sparse matrix reaches the model whole. Give the target as an array, and no --features.")
        return self

    def take(self, rows: Any) -> Self:
        return replace(self, data=self.data[rows])

    def build(self, rows: Any, changes: Mapping[str, Cells]) -> Any:
        built = self.data[rows]
        if changes:
            places, old = np.array([int(name[1:]) for name in changes]), built.tocoo()
            new = np.column_stack([as_array(cells, built.dtype) for cells in changes.values()])
            stays, (at, column) = ~np.isin(old.col, places), np.nonzero(new)
            where = np.append(old.row[stays], at), np.append(old.col[stays], places[column])
            where = where[0].astype(old.row.dtype), where[1].astype(old.col.dtype)  # scikit-learn's trees need 32 bits.
            built = type(built)((np.append(old.data[stays], new[at, column]), where), shape=built.shape)
        return built.asformat(self.layout)


def as_pandas(frame: pl.DataFrame) -> Any:
    """Without Arrow, which may not be installed. Categories with no order of their own are sorted, as pandas does."""
    import pandas as pd

    def values(series: pl.Series) -> Any:
        if series.dtype not in (pl.Categorical, pl.Enum):
            return series.to_numpy()
        order = series.dtype.categories.to_list() if isinstance(series.dtype, pl.Enum) else None
        return pd.Categorical(series.cast(pl.String).to_numpy(), order)

    return pd.DataFrame({series.name: values(series) for series in frame})


def size_of(table: Any) -> int:
    """The number of rows in something that was built for a model."""
    return len(table if isinstance(table, list) else native_of(table))


def rows_of(table: Any, rows: Any) -> Any:
    return [table[row] for row in rows] if isinstance(table, list) else native_of(table).build(rows, {})


def columns_of(table: Any) -> dict[str, list[Any]]:
    """The cells of a table that has named columns, as plain values."""
    if isinstance(table, Mapping):
        return {
            str(name): values.tolist() if hasattr(values, "tolist") else list(values) for name, values in table.items()
        }
    if hasattr(table, "iloc"):
        return {str(name): values.astype(object).where(values.notna(), None).tolist() for name, values in table.items()}
    return pl.DataFrame(table).to_dict(as_series=False)


def cells_by_row(table: Any) -> Iterable[Any]:
    if isinstance(table, list | np.ndarray):
        return table
    if hasattr(table, "tocsr"):
        return ((row.indices, row.data) for row in (table.tocsr()[[place]] for place in range(table.shape[0])))
    return zip(*columns_of(table).values(), strict=True)


def native_of(data: Any) -> Native:
    library = type(data).__module__.partition(".")[0]
    if isinstance(data, pl.DataFrame):
        return PolarsFrame(data)
    if library in ("pandas", "geopandas") and hasattr(data, "columns"):
        if len(set(map(str, data.columns))) < data.shape[1]:
            raise InputError("The table repeats a column's name. Rename or remove the duplicate.")
        return PandasFrame(data)
    if library == "pyarrow" and hasattr(data, "column_names"):
        return ArrowTable(pl.DataFrame(data), data.schema)
    if isinstance(data, Mapping):
        if not all(hasattr(values, "__len__") for values in data.values()):
            raise InputError("The table has a single value in place of a column. Give a list or an array for each.")
        return ColumnDict(data)
    if hasattr(data, "tocsr"):
        return SparseMatrix.of(data)
    if library == "torch":
        return Array(data.detach().cpu().numpy())
    if isinstance(data, np.ndarray) and data.ndim:
        return Array(data)
    if isinstance(data, list | tuple | pl.Series) or library == "pandas":
        is_text = all(isinstance(value, str) or value is None for value in data)
        try:
            values = np.array(data, dtype=object if is_text else None)
        except ValueError:
            raise InputError("The table's rows differ in length. Make them equally long.") from None
        return Array(values, as_list=isinstance(data, list | tuple))
    raise InputError(f"Cannot perturb a {type(data).__name__}. Give a dataframe, an array or a file.")


def is_native(data: Any) -> bool:
    """Whether the model can be given this kind of thing. Files and lazy frames are read first."""
    if isinstance(data, list | tuple):
        return bool(data) and isinstance(data[0], list | tuple | np.ndarray)
    library = type(data).__module__.partition(".")[0]
    return isinstance(data, pl.DataFrame | pl.Series | Mapping | np.ndarray) or library in (
        "pandas",
        "geopandas",
        "pyarrow",
        "scipy",
        "torch",
    )
