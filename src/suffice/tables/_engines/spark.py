"""Spark."""

import os
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import UTC
from functools import reduce
from pathlib import Path
from typing import Any, Self

import polars as pl

from suffice._base._errors import InputError
from suffice.tables._engines.query import MOST_ROWS_COLLECTED, POSITION, Query, engine_errors
from suffice.tables._partitions import Keys
from suffice.tables._table import alias

_ROWS_OF_A_PARTITION = 2**33
"""The step of Spark's increasing ids from one partition to the next."""


class SparkQuery(Query):
    engine = "Spark"

    @classmethod
    def of(cls, frame: Any, name: str) -> Self:
        if frame.isStreaming:
            raise InputError(f"{name} is a Spark stream, which has no end. Give one batch of it.")
        return cls(frame.toDF(*map(alias, range(len(frame.columns)))), name)

    def select(self, *expressions: str) -> Self:
        return self.then(lambda frame: frame.selectExpr(*expressions))

    def grouped(self, keys: Sequence[str], aggregates: Mapping[str, str]) -> Self:
        from pyspark.sql.functions import expr

        columns = [expr(values).alias(name) for name, values in aggregates.items()]
        return self.then(lambda frame: frame.groupBy(*keys).agg(*columns))

    def numbered(self) -> Self:
        """From the sizes of the partitions, since a window over all rows would move them to one machine."""
        marked = self.adding({"part": "spark_partition_id()", "mark": "monotonically_increasing_id()"})
        counts = marked.grouped(["part"], {"n": "count(*)"}).collect("partitions", "Coalesce them.")
        starts = counts.sort("part").select("part", pl.col("n").cum_sum() - pl.col("n"))
        by_part = ", ".join(f"{part}, {start}L" for part, start in starts.iter_rows())
        position = f"map({by_part})[part] + mark % {_ROWS_OF_A_PARTITION}"
        return marked.adding({POSITION: position}).then(lambda frame: frame.drop("part", "mark"))

    def _fetch(self) -> pl.DataFrame:
        return pl.DataFrame(self.native.toArrow())

    def first(self, rows: int) -> pl.DataFrame:
        """As Python rows: on the way to Arrow, a limit shuffles them."""
        import pyarrow as pa

        with engine_errors(self.name, self.engine):
            taken, schema = self.native.take(rows), self.native.limit(0).toArrow().schema
            columns = []
            for position, field in enumerate(schema):
                cells = [row[position] for row in taken]
                if getattr(field.type, "tz", None):  # They come in this machine's time, without a zone.
                    cells = [cell and cell.astimezone(UTC) for cell in cells]
                columns.append(pa.array(cells, field.type))
            return pl.DataFrame(pa.table(columns, names=schema.names))

    def in_order(self, remedy: str) -> pl.DataFrame:
        if self.count() > MOST_ROWS_COLLECTED:
            raise self.too_many("rows", remedy)
        return self.whole()

    def text(self, value: str) -> str:
        return f"CAST(X'{value.encode(errors='replace').hex()}' AS STRING)"

    def matches(self, cells: str, pattern: str) -> str:
        return f"({cells} RLIKE {self.text(pattern)})"

    def struct(self, columns: Sequence[str]) -> str:
        return f"struct({', '.join(columns)})"

    def mapped(self, step: Callable[[pl.DataFrame], pl.DataFrame], like: pl.DataFrame, kept: Sequence[str]) -> Self:
        """The columns `kept`, untouched, and those that `step` makes of each batch on the workers."""
        from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema
        from pyspark.sql.types import StructType

        made = from_arrow_schema(like.to_arrow(compat_level=pl.CompatLevel.oldest()).schema)
        wanted = to_arrow_schema(made)

        def on_worker(batches: Iterator[Any]) -> Iterator[Any]:
            import pyarrow as pa

            for batch in filter(len, batches):
                new = step(pl.DataFrame(batch)).to_arrow(compat_level=pl.CompatLevel.oldest()).cast(wanted)
                columns = [*map(batch.column, kept), *(column.combine_chunks() for column in new.columns)]
                yield pa.RecordBatch.from_arrays(columns, [*kept, *new.column_names])

        schema = StructType([*(self.native.schema[name] for name in kept), *made.fields])
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*support pandas", FutureWarning)  # No pandas is used here.
            return self.then(lambda frame: frame.mapInArrow(on_worker, schema))


def _session(master: str | None) -> Any:
    from pyspark.sql import SparkSession

    if (active := SparkSession.getActiveSession()) is not None:
        if master not in (None, active.conf.get("spark.master", None)):
            raise InputError("A Spark session with another master is active. Leave out --master, or stop it first.")
        return active
    settings: dict[str, Any] = {"spark.sql.caseSensitive": "true", "spark.ui.showConsoleProgress": "false"}
    builder = SparkSession.builder.appName("suffice")
    # Spark Connect refuses a master beside its server's address, and settings for the server's driver.
    if master is not None and master.startswith("sc://"):
        builder, settings = builder.remote(master), {"spark.sql.caseSensitive": "true"}
    elif "SPARK_REMOTE" in os.environ:
        if master is not None:
            raise InputError("SPARK_REMOTE names a Spark Connect server already. Leave out --master, or unset it.")
        settings = {"spark.sql.caseSensitive": "true"}
    else:
        builder = builder.master(master or "local[*]")
        if master is None or master.startswith("local"):
            settings |= {"spark.ui.enabled": "false", "spark.driver.bindAddress": "127.0.0.1"}
            settings |= {"spark.driver.host": "127.0.0.1"}
    try:
        return builder.config(map=settings).getOrCreate()
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"Cannot start Spark: {cause} Check --master, and that Java 17 is installed.") from error


def read_files(
    paths: Sequence[Path], name: str, csv_columns: int | None, keys: Sequence[Keys], master: str | None
) -> SparkQuery:
    reader = _session(master).read
    files = ["file:" + "".join(f"\\{c}" if c in "*?[]{}\\" else c for c in str(path.resolve())) for path in paths]
    with engine_errors(name, SparkQuery.engine):
        if csv_columns is None:
            reader = reader.format("parquet").schema(reader.parquet(files[0]).schema)
        else:
            schema = ", ".join(f"{alias(position)} STRING" for position in range(csv_columns))
            # multiLine lets a quoted cell hold a line break, at the price of one task for each file.
            reader = reader.format("csv").schema(schema)
            reader = reader.options(header=True, escape='"', multiLine=True, mode="FAILFAST")
        # Read together, files would come in the order of their sizes.
        frames = [
            _with_keys(SparkQuery.of(reader.load(file), name), found) for file, found in zip(files, keys, strict=True)
        ]
        return SparkQuery(reduce(lambda first, second: first.union(second), frames), name)


def _with_keys(query: SparkQuery, keys: Keys) -> Any:
    """Spark would guess their types, and make one number of 3.1 and 3.10."""
    places = enumerate(keys.values(), len(query.native.columns))
    return query.adding({alias(place): f"CAST({query.literal(value)} AS STRING)" for place, value in places}).native
