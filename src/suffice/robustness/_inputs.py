"""Reading from a table the columns that the model gets, and the order of time."""

import importlib.util
from collections.abc import Sequence

import numpy as np
import polars as pl

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import join_names, quoted
from suffice.robustness._native import Native, native_of
from suffice.robustness._native.frames import FrameAsArray
from suffice.robustness._roles import DatasetColumns
from suffice.robustness._truth import Truth
from suffice.stats._arrays import Floats
from suffice.tables._columns import is_flat, typed_columns, typing_findings
from suffice.tables._open import open_table
from suffice.tables._table import Table


def table_of_array(native: Native) -> Table:
    """Only for finding columns by name, and for those that have a role."""
    columns = native.data.reshape(len(native), -1).T
    return open_table(
        dict(zip(native.names, columns, strict=False)) or {"image": np.arange(len(native))}, every_row=True
    )


def input_names(table: Table, roles: DatasetColumns, truth: Truth, aside: set[str]) -> list[str]:
    if roles.features:
        names = table.select(roles.features, "--features", not_by_glob={*truth.columns, *aside})
    elif roles.wanted and not (lacking := [name for name in roles.wanted if name.strip() not in table.names]):
        names = [name.strip() for name in roles.wanted]
    elif roles.wanted and (len(lacking) < len(roles.wanted) or len(table.names) != len(roles.wanted)):
        raise InputError(
            f"The model was fitted on {join_names(lacking)}, which {table.name} lacks. Add or rename them."
        )
    else:
        names = [name for name in table.names if name not in truth.columns and name not in table.ids]
        names = (
            [name for name in names if name not in aside]
            if roles.width not in (None, len(names)) or (roles.learns and not roles.width)
            else names
        )
    if not names:
        raise InputError(f"{table.name} has no column besides the target. Give the model's inputs too.")
    return table.select(names, "--features")


def as_frame(table: Table, names: Sequence[str], roles: DatasetColumns, findings: list[Finding]) -> Native:
    """A file's columns, typed, as the kind of table that most models were fitted on."""
    flat = [name for name in names if is_flat(table.dtype(name)) and not table.dtype(name).is_temporal()]
    columns = typed_columns(table, flat, lenient=flat)
    findings += typing_findings(columns)
    typed = {own.name: own.values for own in columns if table.dtype(own.name) == pl.String}
    frame = table.frame.select(typed.get(name, table.raw(name)).alias(name) for name in names).collect()
    whole = [
        n
        for n in typed
        if frame[n].dtype.is_float() and (frame[n] % 1 == 0).all(ignore_nulls=False) and frame[n].abs().lt(2**53).all()
    ]
    frame = frame.cast(dict.fromkeys(whole, pl.Int64))
    if roles.wanted and [name.strip() for name in roles.wanted] == frame.columns:
        frame.columns = list(roles.wanted)
    has_pandas = importlib.util.find_spec("pandas") is not None
    kind = roles.frame or (
        "numpy" if roles.width and not roles.any_reads_names else "pandas" if has_pandas else "polars"
    )
    if kind == "pandas":
        if not has_pandas:
            raise InputError("--frame pandas needs pandas. Install it, or give --frame polars.")
        import pandas as pd

        return native_of(pd.DataFrame({series.name: series.to_numpy() for series in frame}))
    return FrameAsArray(frame) if kind == "numpy" else native_of(frame)


def time_order(table: Table, names: Sequence[str]) -> Floats:
    """Numbers that sort as the times do: the times themselves for one numeric column, and otherwise their ranks."""
    keys: list[pl.Series] = []
    for column in typed_columns(table, names):
        values = table.frame.select(column.values.alias(f"t{len(keys)}")).collect().to_series()
        if table.dtype(column.name).is_temporal():
            values = table.frame.select(table.raw(column.name).alias(values.name)).collect().to_series()
        elif column.kind == "text" and not (written := values.drop_nulls()).str.contains(r"^\d{4}-\d\d").all():
            odd = written.filter(~written.str.contains(r"^\d{4}-\d\d")).head(1).to_list()
            raise InputError(f"{table.place(column.name, odd)} is no time that sorts. Write dates as 2024-01-31.")
        if values.has_nulls():
            row = values.is_null().arg_max() or 0
            raise InputError(f"{table.name}, column {quoted(column.name)}, row {row + 1} has no time. Fill or drop it.")
        keys.append(values)
    if len(keys) == 1 and keys[0].dtype.is_numeric():
        return keys[0].cast(pl.Float64).to_numpy()
    return pl.DataFrame(keys).select(pl.struct(pl.all()).rank("dense")).to_series().cast(pl.Float64).to_numpy()
