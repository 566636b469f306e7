"""JSON and JSON Lines."""

import codecs
import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from suffice._base._errors import InputError, NoRowsError
from suffice._base._format import join_names, quoted
from suffice.tables import _limits
from suffice.tables._bytes import File
from suffice.tables._frames import sheet_of_columns
from suffice.tables._table import RawTable, check_width


def load_json(name: str, content: bytes | str, first_line: int = 1) -> Any:
    """One JSON document. Repeated keys are refused, since one of the values would be lost."""

    def distinct(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        values = dict(pairs)
        if len(values) < len(pairs):
            keys = [key for key, _ in pairs]
            repeated = next(key for key in values if keys.count(key) > 1)
            raise InputError(f"{name} repeats the key {quoted(repeated)} in one object. Rename or remove one.")
        return values

    try:
        return json.loads(content, object_pairs_hook=distinct)
    except InputError:
        raise
    except json.JSONDecodeError as error:
        where = f"line {error.lineno + first_line - 1}, character {error.colno}"
        near = quoted(error.doc[error.pos : error.pos + 20]) if error.pos < len(error.doc) else "the end"
        raise InputError(
            f"{name}, {where} is not valid JSON: {error.msg} at {near}. Correct it or export it again."
        ) from error
    except UnicodeError as error:
        raise InputError(f"{name} is not UTF-8 or UTF-16 text. Fetch or save it again.") from error
    except RecursionError:
        raise _too_deep(name) from None
    except ValueError as error:
        raise InputError(f"{name} holds a number that is too long to read.") from error


def json_bytes(file: File) -> bytes:
    if file.path.stat().st_size > _limits.JSON_BYTES:
        raise InputError(f"{file.name} is past the 1 GiB limit on JSON. Convert it to Parquet or CSV, which stream.")
    return file.path.read_bytes()


def json_documents(file: File) -> list[Any]:
    """The one document of a JSON file in UTF-8, or each line's of JSON Lines."""
    content = json_bytes(file).removeprefix(codecs.BOM_UTF8)
    lines = [(number, line) for number, line in enumerate(content.splitlines(), 1) if line.strip()]
    if not lines:
        raise InputError(f"{file.name} is empty. Give a table with at least one row.")
    if len(lines) > 1 and _is_a_document(lines[0][1]):
        return [load_json(file.name, line, number) for number, line in lines]
    return [load_json(file.name, content)]


def _is_a_document(line: bytes) -> bool:
    try:
        json.loads(line)
    except (ValueError, RecursionError):
        return False
    return True


def read_json(file: File) -> RawTable:
    """Read a list of records, an object of columns, or one of the forms that pandas writes."""
    documents = json_documents(file)
    if len(documents) > 1 or (file.ending in (".jsonl", ".ndjson") and isinstance(documents[0], dict)):
        return sheet_of_records(file.name, documents)
    document = documents[0]
    if isinstance(document, list):
        return sheet_of_records(file.name, document)
    if isinstance(document, dict) and document:
        return _from_object(file.name, document)
    raise InputError(f"{file.name} holds no table. Give a list of records or an object of columns.")


def _from_object(name: str, document: Mapping[str, Any]) -> RawTable:
    values = list(document.values())
    header, rows = document.get("columns"), document.get("data")
    if isinstance(header, list) and isinstance(rows, list) and all(isinstance(row, list) for row in rows):
        index = document.get("index")
        if isinstance(index, list) and len(index) == len(rows) and any(isinstance(label, str) for label in index):
            return _from_rows(name, ["index", *header], [[label, *row] for label, row in zip(index, rows, strict=True)])
        return _from_rows(name, header, rows)
    lists = [key for key, value in document.items() if isinstance(value, list) and value and isinstance(value[0], dict)]
    if len(lists) == 1:
        return sheet_of_records(name, document[lists[0]])
    if lists:
        raise InputError(f"{name} holds several tables: {join_names(lists)}. Save the one you want by itself.")
    if all(isinstance(value, list) for value in values):
        return sheet_of_columns(name, list(document.items()))
    if all(isinstance(value, dict) for value in values):
        inner = list(dict.fromkeys(key for value in values for key in value))
        if len(inner) < len(values) and not all(key.isdigit() for key in inner):
            key_name = "index" if "index" not in inner else "_index"
            return sheet_of_records(name, [{key_name: key, **value} for key, value in document.items()])
        columns = [(key, [value.get(row) for row in inner]) for key, value in document.items()]
        is_numbered = all(key.isdigit() for key in inner) or "index" in document
        return sheet_of_columns(name, columns if is_numbered else [("index", inner), *columns])
    return sheet_of_records(name, [document])


def _from_rows(name: str, header: Sequence[Any], rows: Sequence[Sequence[Any]]) -> RawTable:
    for number, row in enumerate(rows, 1):
        if len(row) != len(header):
            raise InputError(
                f"{name}, row {number} has {len(row)} cells, but the header has {len(header)} (ragged rows). Complete "
                "or remove the row."
            )
    return sheet_of_columns(name, [(key, [row[position] for row in rows]) for position, key in enumerate(header)])


def sheet_of_records(name: str, records: Sequence[Any]) -> RawTable:
    """A sheet from one mapping a row. Nested objects become columns with dotted names."""
    if not records:
        raise NoRowsError(f"{name} is empty: it has no rows.")
    if all(isinstance(record, list | tuple) for record in records):
        return _from_rows(name, records[0], records[1:])
    columns: dict[str, dict[int, Any]] = {}
    for row, record in enumerate(records):
        if not isinstance(record, Mapping):
            raise InputError(f"{name}, row {row + 1} is {quoted(record)}, not an object of names and values.")
        for key, value in _flattened(name, record, "", 0):
            cells = columns.setdefault(key, {})
            if row in cells:
                raise InputError(f"{name}, row {row + 1} has {quoted(key)} both as a key and nested. Rename one.")
            cells[row] = value
        check_width(name, len(columns))
    if len(columns) * len(records) > _limits.SHEET_CELLS:
        raise InputError(f"{name} spans more than {_limits.SHEET_CELLS:,} cells. Convert it to Parquet or CSV.")
    return sheet_of_columns(name, [(key, list(map(cells.get, range(len(records))))) for key, cells in columns.items()])


def _flattened(name: str, record: Mapping[str, Any], prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
    if depth > _limits.JSON_DEPTH:
        raise _too_deep(name)
    for key, value in record.items():
        if isinstance(value, Mapping):
            yield from _flattened(name, value, f"{prefix}{key}.", depth + 1)
        else:
            yield f"{prefix}{key}", value


def _too_deep(name: str) -> InputError:
    return InputError(f"{name} is nested deeper than the limit of {_limits.JSON_DEPTH} levels. Flatten it.")
