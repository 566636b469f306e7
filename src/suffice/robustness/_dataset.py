"""From the user's table to the model's inputs, the truth, and the clean sample."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._source import Source
from suffice.robustness._columns import (
    DatasetColumns,
    as_frame,
    input_names,
    pixels,
    read_truth,
    table_of_array,
    time_order,
    with_columns,
    with_images,
)
from suffice.robustness._native import Native, is_native, native_of
from suffice.robustness._sample import Cells, Sample, Texts, recoded
from suffice.stats._arrays import Integers
from suffice.tables._columns import as_text
from suffice.tables._labels import dense_codes
from suffice.tables._open import open_table


@dataclass(frozen=True)
class Dataset:
    name: str
    native: Native
    """The model's inputs, with all of the user's rows."""
    clean: Sample
    """The rows that have a target."""
    labels: tuple[Any, ...]
    """Empty for measurements. Of two, the positive one is last."""
    target: str
    ids: pl.Series | None = None
    clusters: Integers | None = None
    times: pl.Series | None = None
    """Each clean row's time as the user wrote it."""
    sites: tuple[str, ...] = ()
    dropped: Mapping[str, int] = field(default_factory=dict)
    findings: tuple[Finding, ...] = ()

    def build(self, sample: Sample) -> Any:
        """A sample as the kind of table that the model expects."""
        if sample.native is not None:
            return sample.native.build(np.arange(len(sample)), {})
        if not sample.images_changed:
            return self.native.build(sample.rows, {name: sample.columns[name] for name in sample.changed})
        flat = sample.images.reshape(len(sample), -1)
        if not isinstance(self.native.data, np.ndarray):
            whole = [self.native.dtype(name).kind in "iu" for name in self.native.names]
            columns = np.where(whole, np.rint(flat), flat).T
            return self.native.build(sample.rows, dict(zip(self.native.names, columns, strict=True)))
        dtype, shape = self.native.data.dtype, self.native.data.shape
        return (np.rint(flat) if dtype.kind in "biu" else flat).astype(dtype).reshape(-1, *shape[1:])

    def read(self, table: Any, like: Sample) -> Sample:
        """`like`, with the inputs of a table that a user's function made from it."""
        native = native_of(table)
        if len(native) != len(like):
            raise InputError(f"It returned {len(native):,} rows for {len(like):,}. Keep every row, in order.")
        if like.images is not None:
            images = pixels(native).reshape(like.images.shape)
            return replace(like, images=images, images_changed=True, native=native)
        changes: dict[str, Cells] = {}
        is_by_place = isinstance(native.data, np.ndarray)
        names = dict(zip(self.native.names if is_by_place else native.names, native.names, strict=False))
        for name, before in like.columns.items():
            cells = native.cells(names[name]) if name in names else None
            if isinstance(before, Texts):
                empty = Texts(np.full(len(like), -1), before.labels)
                changes[name] = recoded(cells, before.labels) if isinstance(cells, Texts) else empty
            else:
                changes[name] = np.full(len(like), np.nan) if cells is None or isinstance(cells, Texts) else cells
        return replace(like, columns=changes, changed=frozenset(changes), native=native)


def load_dataset(source: Source, roles: DatasetColumns) -> Dataset:
    data = source.data
    is_given = is_native(data) or (not isinstance(roles.target, str) and isinstance(data, list | tuple))
    native = native_of(data) if is_given else None
    if native is not None and not len(native):
        raise InputError("The table is empty: it has no rows.")
    is_array = native is not None and isinstance(native.data, np.ndarray)
    table = table_of_array(native) if native and is_array else open_table(source, id=roles.id, every_row=is_given)
    truth = read_truth(table, roles.target, roles.is_classes, roles.known_labels, roles.positive, len(native or ()))
    named = {option: getattr(roles, option) for option in ("id", "time", "site", "cluster")}
    special = {option: table.select(given, f"--{option}") if given else [] for option, given in named.items()}
    aside = {name for names in special.values() for name in names}
    inputs = input_names(table, roles, truth, aside) if not native or native.names else []
    findings = [*table.findings, *truth.findings]
    if native is None:
        native = as_frame(table, inputs, roles, findings)
    elif inputs:
        unstripped = {name.strip(): name for name in native.names}
        native = native.select([unstripped[name] for name in inputs])
    rows = np.flatnonzero(~np.isnan(truth.values))

    def column(option: str) -> pl.Series | None:
        parts = [as_text(table, name) for name in special[option]]
        joined = pl.concat_str(parts, separator=" ", ignore_nulls=True) if parts else None
        return None if joined is None else table.frame.select(joined).collect().to_series().gather(rows)

    sites, clusters = column("site"), column("cluster")
    clean = Sample({}, {}, (), truth.values[rows], len(truth.labels), rows)
    clean = (
        with_images(clean, native, roles)
        if roles.image_shape or not inputs
        else with_columns(clean, native, table, roles, aside)
    )
    time = time_order(table, special["time"])[rows] if special["time"] else None
    return Dataset(
        table.name,
        native,
        replace(clean, time=time, site=None if sites is None else dense_codes(sites)),
        truth.labels,
        truth.name,
        ids=column("id"),
        clusters=None if clusters is None else dense_codes(clusters),
        times=column("time"),
        sites=() if sites is None else tuple(sites.unique().sort()),
        dropped={**table.dropped, **({"no target": lost} if (lost := len(truth.values) - len(rows)) else {})},
        findings=tuple(findings),
    )
