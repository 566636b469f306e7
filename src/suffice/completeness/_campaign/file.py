"""A campaign in a store: the rules, the library in slices of Parquet, and then the events."""

import io
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import polars as pl

from suffice._base._errors import InputError
from suffice._core._store import Chain, StoreKind, StoreWriter, create_store
from suffice._core._stored import validated
from suffice.completeness._campaign.state import Campaign, Event, Library, Rules
from suffice.tables._table import alias

CAMPAIGN = StoreKind(noun="campaign", verb="campaign", tag=b"SfCp", format=1)
_SLICE_BYTES, _BYTES_FOR_A_COLUMN = 32 * 2**20, 4096
"""A slice costs time for each column, so those of a wide library are larger."""


def create_file(path: Path, campaign: Campaign) -> None:
    library = campaign.library
    columns = {alias(position): column for position, column in enumerate(library.rows)}
    keys, sources = {column.name: key for key, column in columns.items()}, []
    for given, values in zip(campaign.rules.inputs, library.evidence, strict=True):
        # Evidence is stored apart only where typing changed it.
        is_same = given.name in keys and values.equals(columns[keys[given.name]], check_dtypes=True)
        sources.append(keys[given.name] if is_same else values.name)
        columns.setdefault(sources[-1], values)
    frame = pl.DataFrame(columns | {"id": library.ids})
    header = {"rules": campaign.rules.model_dump(mode="json"), "names": library.rows.columns, "evidence": sources}
    with create_store(path, CAMPAIGN) as store:
        store.append({"kind": "rules", **header}, _parquet(campaign.elsewhere) if campaign.elsewhere.height else b"")
        size = _SLICE_BYTES + _BYTES_FOR_A_COLUMN * frame.width
        for part in frame.iter_slices(max(1, int(frame.height * size / max(frame.estimated_size(), 1)))):
            store.append({"kind": "library"}, _parquet(part))
        append_events(store, campaign.events)


def append_events(store: StoreWriter, events: Iterable[Event]) -> None:
    for event in events:
        store.append({"kind": event.kind, **event.body}, _parquet(pl.DataFrame(dict(event.arrays))))


def replayed(path: Path, chain: Chain) -> Campaign:
    if chain.fault:
        raise InputError(f"{path.name} was tampered with: {chain.fault}. Restore it from a copy.")
    header, *entries = chain.entries
    try:
        rules = validated(Rules, path.name, header.body["rules"])
        frame = pl.concat(pl.read_parquet(entry.payload) for entry in entries if entry.body["kind"] == "library")
        rows = pl.DataFrame({name: frame[alias(position)] for position, name in enumerate(header.body["names"])})
        evidence = pl.DataFrame({f"e{position}": frame[key] for position, key in enumerate(header.body["evidence"])})
        elsewhere = pl.read_parquet(header.payload) if header.payload else evidence.clear()
        campaign = Campaign(rules, Library(rows, frame["id"], evidence), elsewhere)
        for entry in entries:
            if entry.body["kind"] != "library":
                columns = pl.read_parquet(entry.payload) if entry.payload else ()
                arrays = {column.name: np.asarray(column) for column in columns}
                campaign.apply(Event(entry.body["kind"], entry.body, arrays))
    except (KeyError, IndexError, StopIteration, pl.exceptions.PolarsError) as error:
        raise InputError(f"{path.name} is damaged: its entries make no campaign. Restore it from a copy.") from error
    return campaign


def _parquet(frame: pl.DataFrame) -> bytes:
    stream = io.BytesIO()
    if frame.width:
        frame.write_parquet(stream, compression="lz4", statistics=False)
    return stream.getvalue()
