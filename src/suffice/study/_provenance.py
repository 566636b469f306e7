"""What went into a package: its inputs, by content, and the software."""

import hashlib
import platform
from importlib import metadata
from pathlib import Path

from suffice._base._errors import InputError
from suffice._base._source import Reading, Source
from suffice._base._version import __version__
from suffice.study._package import InputRecord
from suffice.tables._columns import typed_columns
from suffice.tables._open import files_of, open_table, reading_errors
from suffice.tables._table import Table

_LIBRARIES = ("numpy", "scipy", "polars", "scikit-learn", "altair", "vl-convert-python")


def sha256_of(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def versions() -> dict[str, str]:
    return {"suffice": __version__, "python": platform.python_version()} | {
        name: metadata.version(name) for name in _LIBRARIES
    }


def fingerprint(path: Path) -> tuple[str, int]:
    """The SHA-256 and size of a file. For a folder or a glob, the SHA-256 is that of its files' own, a line each."""
    files = files_of(path)
    if not all(file.is_file() for file in files):
        raise InputError(f"{path.name} is not a regular file, so it cannot be recorded. Save it as one.")
    with reading_errors(path.name):
        hashes = [sha256_of(file) for file in files]
    whole = (
        hashes[0]
        if files == [path]
        else hashlib.sha256("".join(f"{digest}\n" for digest in hashes).encode()).hexdigest()
    )
    return whole, sum(file.stat().st_size for file in files)


def describe_input(written: str, path: Path, reading: Reading | None) -> InputRecord:
    """A record of a file. With `reading`, it is a table and has a schema."""
    sha256, size = fingerprint(path)
    record = InputRecord(path=written, sha256=sha256, bytes=size)
    if reading is None:
        return record
    try:
        table = open_table(Source(path, reading))
        with reading_errors(table.name):
            rows = table.frame.select(table.weight).collect().item()
    except InputError:
        return record  # The step reports it, unless its verb reads a format of its own.
    names = [name for name in table.names if name and table.names.count(name) == 1]
    try:
        kinds: dict[str, str] = {column.name: column.kind for column in typed_columns(table, names, lenient=names)}
    except InputError:
        kinds = {name: _kind_of(table, name) for name in names}
    schema = {shown: kinds.get(name, "other") for shown, name in zip(table.output_names(), table.names, strict=True)}
    return record.model_copy(update={"rows": rows, "columns": schema})


def _kind_of(table: Table, name: str) -> str:
    try:
        return typed_columns(table, [name], lenient=[name])[0].kind
    except InputError:
        return "other"
