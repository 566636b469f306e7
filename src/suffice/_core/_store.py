"""State that grows over many commands: a chain of hashed entries in one SQLite file.

One writer at a time extends it, in a transaction, so a kill, a full disk or a second writer leaves it as it was or
with all of the new entries. Each hash covers the one before, so an edit shows. Whoever can write the file can also
rebuild the chain, which shows only against a head that was kept elsewhere.
"""

import datetime
import hashlib
import json
import os
import sqlite3
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from suffice._base._errors import InputError

_WAIT_SECONDS = 120
_TABLES = """
create table entries (number integer primary key, body text not null, payload blob not null, hash text not null);
create table head (hash text not null);
insert into head values ('');
"""


@dataclass(frozen=True, kw_only=True)
class StoreKind:
    """What a verb keeps in a store."""

    noun: str
    """What messages call the file."""
    verb: str
    tag: bytes
    """Four ASCII letters that no other kind has: SQLite's application id."""
    format: int
    """The format of new files. Every earlier one is read too."""


@dataclass(frozen=True)
class StoreEntry:
    body: Mapping[str, Any]
    """JSON values, with the `time` at which they were appended."""
    payload: bytes
    """What is bulky or secret."""
    hash: str


@dataclass
class Chain:
    """What a store holds. `entries` are those before the first fault, if there is one."""

    format: int
    entries: list[StoreEntry]
    fault: str | None = None

    @property
    def head(self) -> str:
        return self.entries[-1].hash if self.entries else ""


class StoreWriter:
    """Appends to `chain` within one transaction."""

    def __init__(self, connection: sqlite3.Connection, chain: Chain, path: Path, kind: StoreKind) -> None:
        self.chain, self._connection, self._path, self._kind = chain, connection, path, kind

    def append(self, body: Mapping[str, Any], payload: bytes = b"") -> None:
        now = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
        text = json.dumps({**body, "time": now}, sort_keys=True, allow_nan=False)
        digest = _hash(self.chain.head, text.encode(), payload)
        self._execute("insert into entries values (?, ?, ?, ?)", len(self.chain.entries), text, payload, digest)
        self._execute("update head set hash = ?", digest)
        self.chain.entries.append(StoreEntry(json.loads(text), payload, digest))

    def _execute(self, statement: str, *values: object) -> None:
        with _errors(self._path, self._kind):
            # Outside a transaction, each statement would be kept on its own, without the lock.
            if not self._connection.in_transaction:
                raise sqlite3.OperationalError("its transaction has ended")
            try:
                self._connection.execute(statement, values)
            except sqlite3.Error:
                self._connection.rollback()
                raise


@contextmanager
def create_store(path: Path, kind: StoreKind) -> Iterator[StoreWriter]:
    """The file appears when the block ends well: whole, never over another, and readable by its owner alone."""
    with _errors(path, kind):
        folder = tempfile.TemporaryDirectory(dir=path.parent, prefix=".suffice-", ignore_cleanup_errors=True)
    with folder:
        scratch = Path(folder.name, "store")
        with _errors(path, kind):
            scratch.touch(0o600)
            with closing(sqlite3.connect(scratch)) as connection:
                marks = f"pragma application_id = {int.from_bytes(kind.tag)}; pragma user_version = {kind.format};"
                connection.executescript(marks + _TABLES)
        with _transaction(scratch, path, kind, "immediate") as connection:
            writer = StoreWriter(connection, Chain(kind.format, []), path, kind)
            yield writer
            if not writer.chain.entries:
                raise ValueError("A store needs a first entry, or it could not be told from one that was emptied.")
            writer._execute("commit")
        with _errors(path, kind):
            _publish(scratch, path, kind)


def read_store(path: Path, kind: StoreKind, *, expected_head: str | None = None) -> Chain:
    """The store as it is now. Look at `fault` before trusting it. No lock is held afterwards."""
    with _transaction(path, path, kind, "deferred") as connection:
        return _read(connection, path, kind, expected_head)


@contextmanager
def extend_store(path: Path, kind: StoreKind, *, expected_head: str | None = None) -> Iterator[StoreWriter]:
    """Lock an intact store. What is appended is kept only if the block ends well, so answer the user after it."""
    with _transaction(path, path, kind, "immediate") as connection:
        chain = _read(connection, path, kind, expected_head)
        if chain.fault:
            raise InputError(f"{path.name} was tampered with: {chain.fault}. Restore it from a copy.")
        writer = StoreWriter(connection, chain, path, kind)
        yield writer
        writer._execute("commit")


def _hash(previous: str, body: bytes, payload: bytes) -> str:
    parts = previous.encode() + hashlib.sha256(body).digest() + hashlib.sha256(payload).digest()
    return hashlib.sha256(parts).hexdigest()


@contextmanager
def _transaction(file: Path, path: Path, kind: StoreKind, mode: str) -> Iterator[sqlite3.Connection]:
    """On `file`, which messages call `path`. Closing rolls back whatever was not committed."""
    with _errors(path, kind):
        if not file.is_file():
            raise InputError(f"There is no {kind.noun} {path}. Make one with `suffice {kind.verb} init`.")
        address = f"{file.resolve().as_uri()}?mode=rw"
        connection = sqlite3.connect(address, _WAIT_SECONDS, isolation_level=None, uri=True)
    with closing(connection):
        with _errors(path, kind):
            connection.execute("pragma trusted_schema = off")
            # Also sync the removal of the journal, or a power cut could undo what was already answered.
            connection.execute("pragma synchronous = extra")
            connection.execute(f"begin {mode}")
        yield connection


def _publish(scratch: Path, path: Path, kind: StoreKind) -> None:
    try:
        os.link(scratch, path)
    except FileExistsError:
        raise InputError(f"{path} exists already, and a {kind.noun} is never replaced. Choose another path.") from None
    except OSError:  # A file system without links: claim the name first.
        path.touch(0o600, exist_ok=False)
        scratch.replace(path)
    with suppress(OSError):  # Not every system can sync a folder.
        descriptor = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _read(connection: sqlite3.Connection, path: Path, kind: StoreKind, expected_head: str | None) -> Chain:
    with _errors(path, kind):
        chain = Chain(_format_of(connection, path, kind), [])
        chain.fault = _follow(connection, chain)
    hashes = {entry.hash for entry in chain.entries}
    if not chain.fault and expected_head is not None and expected_head.strip().lower() not in hashes:
        chain.fault = "it never had the expected head, so it was rebuilt or rolled back"
    return chain


def _format_of(connection: sqlite3.Connection, path: Path, kind: StoreKind) -> int:
    is_ours = connection.execute("pragma application_id").fetchone()[0] == int.from_bytes(kind.tag)
    number: int = connection.execute("pragma user_version").fetchone()[0]
    if is_ours and number > kind.format:
        raise InputError(f"{path.name} has format {number}, which is newer than this Suffice reads. Upgrade it.")
    parts = set(connection.execute("select type, name from sqlite_master"))
    if not is_ours or number < 1 or parts != {("table", "entries"), ("table", "head")}:
        raise InputError(
            f"{path.name} is not a {kind.noun} of `{kind.verb}`, or its tables were changed. Check the path."
        )
    return number


def _follow(connection: sqlite3.Connection, chain: Chain) -> str | None:
    """Fill the chain as far as its hashes hold, and return the fault that ends it."""
    rows = "select number, cast(body as blob), cast(payload as blob), cast(hash as blob) from entries order by number"
    for number, body, payload, recorded in connection.execute(rows).fetchall():
        digest = _hash(chain.head, body or b"", payload or b"")
        if number != len(chain.entries) or digest.encode() != recorded:
            return f"entry {len(chain.entries):,} was changed or removed"
        chain.entries.append(StoreEntry(json.loads(body), payload, digest))
    heads = connection.execute("select cast(hash as blob) from head").fetchall()
    return None if chain.entries and heads == [(chain.head.encode(),)] else "its last entries were removed"


@contextmanager
def _errors(path: Path, kind: StoreKind) -> Iterator[None]:
    """Around the store's own work alone: an error in the caller's block is not the store's."""
    try:
        yield
    except (sqlite3.Error, OSError, UnicodeDecodeError, json.JSONDecodeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(
            f"Cannot use the {kind.noun} {path}: {cause}. Nothing was recorded; check the file and the disk."
        ) from error
