"""From the user's table to the model's inputs, the truth, and the clean sample."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import percent, quoted
from suffice._base._source import Source
from suffice.robustness._columns import (
    DatasetColumns,
    Truth,
    as_frame,
    image_shape,
    input_names,
    pixels,
    read_references,
    read_truth,
    table_of_array,
    time_order,
    with_columns,
    with_images,
)
from suffice.robustness._images import BYTES, ImageFiles, folder_table, is_image
from suffice.robustness._native import Array, Native, SparseMatrix, is_native, native_of
from suffice.robustness._sample import Cells, Sample, Texts, recoded
from suffice.robustness._text import strings
from suffice.stats._arrays import Integers
from suffice.tables._columns import as_text
from suffice.tables._labels import dense_codes, label_key
from suffice.tables._open import open_table
from suffice.tables._table import Table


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
    channels_first: bool = False
    as_table: "Dataset | None" = None
    """Where the model is to get a list of texts or images: the same as a table, in case it takes no list."""

    @property
    def is_listed(self) -> bool:
        """Whether the model gets a list of texts or of images."""
        is_text = bool(self.clean.sentences) and isinstance(self.native, Array) and self.native.data.ndim == 1
        return is_text or isinstance(self.clean.images, ImageFiles)

    def build(self, sample: Sample) -> Any:
        """A sample as the kind of table that the model expects."""
        if sample.native is not None:
            return sample.native.build(np.arange(len(sample)), {})
        if isinstance(sample.images, ImageFiles):
            return sample.images.loaded()
        if not sample.images_changed:
            return self.native.build(sample.rows, {name: sample.columns[name] for name in sample.changed})
        flat = (np.moveaxis(sample.images, 3, 1) if self.channels_first else sample.images).reshape(len(sample), -1)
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
            shape = (np.moveaxis(like.images, 3, 1) if self.channels_first else like.images).shape
            images = pixels(native).reshape(shape)
            images = np.moveaxis(images, 1, 3) if self.channels_first else images
            return replace(like, images=images, images_changed=True, native=native)
        if isinstance(native, SparseMatrix) and isinstance(self.native, SparseMatrix):
            native = replace(native, places=self.native.places)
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
        return replace(like, columns=changes, changed=frozenset(changes), native=None if self.is_listed else native)

    def targets_of(self, sample: Sample) -> list[Any]:
        """As the user knows them."""
        if sample.references is not None:
            return list(sample.references)
        return [self.labels[int(code)] for code in sample.truth] if self.labels else list(sample.truth.tolist())

    def with_targets(self, sample: Sample, targets: Sequence[Any]) -> Sample:
        if len(targets) != len(sample):
            raise InputError(f"It returned {len(targets):,} targets for {len(sample):,} rows.")
        if sample.references is not None:
            return replace(sample, references=np.fromiter(targets, object, len(targets)))
        codes = {label_key(label): code for code, label in enumerate(self.labels)}
        truth = np.array([codes.get(label_key(target)) for target in targets] if codes else targets, dtype=float)
        if not np.isfinite(truth).all():
            odd = quoted(targets[int(np.isfinite(truth).argmin())])
            raise InputError(f"The new target {odd} is not {'among the labels' if codes else 'a number'}.")
        return replace(sample, truth=truth)

    def take(self, rows: Integers, reason: str) -> "Dataset":
        """Only these of the clean rows. The others count as dropped, for that reason."""
        clean, sites = self.clean.take(rows), self.sites
        if clean.site is not None:
            present, site = np.unique(clean.site, return_inverse=True)
            clean, sites = replace(clean, site=site), tuple(sites[code] for code in present)
        return replace(
            self,
            clean=clean,
            sites=sites,
            ids=None if self.ids is None else self.ids.gather(rows),
            clusters=None if self.clusters is None else np.unique(self.clusters[rows], return_inverse=True)[1],
            times=None if self.times is None else self.times.gather(rows),
            dropped={**self.dropped, reason: len(self.clean) - len(rows)},
        )


def load_dataset(source: Source, roles: DatasetColumns) -> Dataset:
    given = source.data[0] if isinstance(source.data, list | tuple) and len(source.data) == 1 else source.data
    path = Path(given) if isinstance(given, str | os.PathLike) else None
    if roles.learns:
        return _load_table(source, roles)
    if path is not None and os.path.isdir(path) and (listing := folder_table(path)):  # noqa: PTH112
        target = "label" if roles.target is None and "label" in listing else roles.target
        dataset = _load_table(Source(listing), replace(roles, target=target, image_shape=None, is_classes=True))
        dataset = replace(dataset, name=path.resolve().name, ids=pl.Series(listing["image"]).gather(dataset.clean.rows))
        return _with_files(dataset, [listing["image"][row] for row in dataset.clean.rows], path, roles)
    if isinstance(given, list | tuple) and given and all(map(is_image, given)):
        dataset = _load_table(Source({"image": np.arange(len(given))}), replace(roles, image_shape=None))
        return _with_files(dataset, [given[row] for row in dataset.clean.rows], Path(), roles)
    dataset = _load_table(source, roles)
    clean = dataset.clean
    if name := _column_of_images(clean, roles):
        files = _with_files(dataset, strings(clean, name), path.parent if path else Path(), roles)
        return replace(files, as_table=dataset)
    is_alone = len(dataset.native.names) == 1 or roles.takes_text
    if len(clean.sentences) == 1 and is_alone and not (roles.any_reads_names or roles.frame):
        return replace(_as_list(dataset, clean.sentences[0]), as_table=None if roles.takes_text else dataset)
    return dataset


def _column_of_images(clean: Sample, roles: DatasetColumns) -> str | None:
    if roles.any_reads_names or (roles.features and len(clean.columns) > 1):
        return None
    paths = (name for name, cells in clean.columns.items() if isinstance(cells, Texts) and _are_images(cells))
    return next(paths, None)


def _are_images(cells: Cells | None) -> bool:
    return isinstance(cells, Texts) and bool(cells.labels) and all(map(is_image, cells.labels))


def _with_files(dataset: Dataset, sources: Sequence[Any], folder: Path, roles: DatasetColumns) -> Dataset:
    """A relative path starts at `folder`, or failing that at the current one."""

    def found(source: Any) -> Any:
        if not isinstance(source, str | os.PathLike):
            return source
        is_here = not (folder / source).exists() and Path(source).exists()
        return str((Path(source) if is_here else folder / source).absolute())

    if empty := [row for row, source in zip(dataset.clean.rows, sources, strict=True) if source is None]:
        raise InputError(f"{dataset.name}, row {empty[0] + 1} names no image. Fill or drop it.")
    sides = image_shape(roles) if roles.image_shape else None
    if sides and len(sides) == 3:
        raise InputError("For image files, --image-shape is the height and width to scale them to, as in 224x224.")
    images = ImageFiles.of(list(map(found, sources)), (sides[1], sides[0]) if sides else None)
    clean = replace(dataset.clean, features={}, columns={}, targets=(), sentences=(), images=images, pixel_range=BYTES)
    return replace(dataset, clean=clean)


def _as_list(dataset: Dataset, name: str) -> Dataset:
    clean, texts = dataset.clean, np.full(len(dataset.native), None)
    texts[clean.rows] = strings(clean, name)
    clean = replace(clean, features={name: clean.features[name]}, columns={name: clean.columns[name]}, targets=())
    return replace(dataset, native=Array(texts, as_list=True, selected=(name,)), clean=clean)


def _is_given(data: Any, roles: DatasetColumns) -> bool:
    """Whether this is the inputs themselves. A list of strings may also name files to read."""
    if not isinstance(data, list | tuple) or isinstance(roles.target, str):
        return is_native(data)
    if roles.target is not None or is_native(data):
        return True
    are_texts = all(isinstance(cell, str) and not os.path.exists(cell) for cell in data)  # noqa: PTH110
    return are_texts and len(data) > 1 and any(" " in cell for cell in data)


def _read_target(table: Table, roles: DatasetColumns, rows: int) -> tuple[Truth, Any]:
    """The truth, and any references for generated answers."""
    if roles.target is None:
        return Truth("", [], np.zeros(rows or table.frame.select(pl.len()).collect().item()), (), ()), None
    if roles.is_generated:
        return read_references(table, roles.target, rows or table.frame.select(pl.len()).collect().item())
    return read_truth(table, roles.target, roles.is_classes, roles.known_labels, roles.positive, rows), None


def _layout_findings(native: Native, clean: Sample, channels_first: bool) -> list[Finding]:
    if isinstance(native, SparseMatrix) and len(native.places) < native.data.shape[1]:
        share = np.isin(native.data.indices, native.places).mean()
        message = (
            f"Only the fullest {len(native.places):,} of the matrix's {native.data.shape[1]:,} columns were perturbed. "
            f"They hold {percent(share)} of its stored values."
        )
        return [Finding("sparse-columns-limited", message, "warning")]
    if channels_first:
        channels = clean.images.shape[3]
        return [
            Finding(
                "channels-first",
                f"The images were read as channels first, with {channels:,}. If not, give --channels last.",
            )
        ]
    return []


def _load_table(source: Source, roles: DatasetColumns) -> Dataset:
    data = source.data
    is_given = _is_given(data, roles)
    native = native_of(data) if is_given else None
    if native is not None and not len(native):
        raise InputError("The table is empty: it has no rows.")
    is_array = isinstance(native, Array | SparseMatrix)
    table = table_of_array(native) if native and is_array else open_table(source, id=roles.id, every_row=is_given)
    truth, references = _read_target(table, roles, len(native or ()))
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
    clean, channels_first = Sample({}, {}, (), truth.values[rows], len(truth.labels), rows), False
    clean = replace(clean, references=None if references is None else references[rows], has_target=bool(truth.name))
    if not inputs or (roles.image_shape and not any(_are_images(native.cells(name)) for name in native.names)):
        clean, channels_first = with_images(clean, native, roles)
    else:
        clean = with_columns(clean, native, table, roles, aside)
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
        findings=(*findings, *_layout_findings(native, clean, channels_first)),
        channels_first=channels_first,
    )
