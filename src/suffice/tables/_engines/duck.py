"""DuckDB."""

import atexit
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import polars as pl

from suffice.tables._engines.query import POSITION, Query, engine_errors
from suffice.tables._table import alias

_BATCH_ROWS = 200_000


class DuckQuery(Query):
    engine = "DuckDB"

    @classmethod
    def of(cls, relation: Any, name: str) -> Self:
        # By position, since DuckDB takes `u` and `U` for one name.
        return cls(relation, name).select(*(f"#{i + 1} AS {alias(i)}" for i in range(len(relation.columns))))

    def select(self, *expressions: str) -> Self:
        return self.then(lambda relation: relation.project(", ".join(expressions)))

    def grouped(self, keys: Sequence[str], aggregates: Mapping[str, str]) -> Self:
        columns = [*keys, *(f"{values} AS {name}" for name, values in aggregates.items())]
        return self.then(lambda relation: relation.aggregate(", ".join(columns), ", ".join(keys)))

    def numbered(self) -> Self:
        return self.adding({POSITION: "row_number() OVER () - 1"})

    def _fetch(self) -> pl.DataFrame:
        return pl.DataFrame(self.native.to_arrow_table())

    def text(self, value: str) -> str:
        return f"decode(from_hex('{value.encode(errors='replace').hex()}'))"

    def matches(self, cells: str, pattern: str) -> str:
        return f"regexp_matches({cells}, {self.text(pattern)})"

    def struct(self, columns: Sequence[str]) -> str:
        return f"struct_pack({', '.join(columns)})"

    def streamed(self) -> pl.LazyFrame:
        """The rows in order, a batch at a time. Each pass runs the query again."""
        from polars.io.plugins import register_io_source

        schema = self.head(0).schema

        def batches(columns: Any, predicate: Any, most: int | None, _: Any) -> Iterator[pl.DataFrame]:
            relation = self.select(*(columns or schema.names())).native
            with engine_errors(self.name, self.engine):
                for batch in (relation if most is None else relation.limit(most)).to_arrow_reader(_BATCH_ROWS):
                    rows = pl.DataFrame(batch)
                    yield rows if predicate is None else rows.filter(predicate)

        return register_io_source(batches, schema=schema)

    def beside(self, rows: pl.LazyFrame) -> Any:
        """`rows` as a relation of this one's connection, backed by a file that lasts as long as the process."""
        path = _scratch_folder() / "rows.parquet"
        rows.sink_parquet(path)
        return self.native.query("suffice_input", f"SELECT * FROM read_parquet({_quoted(str(path))})")


def _scratch_folder() -> Path:
    folder = tempfile.mkdtemp(prefix="suffice-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


def read_files(paths: Sequence[Path], name: str, csv_columns: int | None, partitioned: bool) -> DuckQuery:
    import glob

    import duckdb

    settings: dict[str, Any] = {"temp_directory": str(_scratch_folder()), "autoinstall_known_extensions": False}
    connection = duckdb.connect(config=settings)
    connection.execute("SET enable_progress_bar = false")
    files = ", ".join(_quoted(glob.escape(str(path))) for path in paths)
    options = f"[{files}], hive_partitioning = {partitioned}" + (", hive_types_autocast = false" if partitioned else "")
    reader = f"read_parquet({options})"
    if csv_columns is not None:
        columns = ", ".join(f"{alias(position)}: 'VARCHAR'" for position in range(csv_columns))
        dialect = "sep = ',', quote = '\"', escape = '\"', header = true, auto_detect = false"
        reader = f"read_csv({options}, {dialect}, columns = {{{columns}}})"
    with engine_errors(name, DuckQuery.engine):
        return DuckQuery.of(connection.sql(f"SELECT * FROM {reader}"), name)


def _quoted(path: str) -> str:
    """A table function takes only constants as its files."""
    return "'" + path.replace("'", "''") + "'"
