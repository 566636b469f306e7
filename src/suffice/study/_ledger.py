"""The ledger: a line for each run, holding the hash of the line before."""

import datetime
import json
from typing import Any

from suffice._core._stored import check_format, digest_of

LEDGER = "ledger.jsonl"
FORMAT = 1


class BrokenLedger(Exception):
    pass


def _line(entry: dict[str, Any]) -> bytes:
    return json.dumps(entry, sort_keys=True).encode() + b"\n"


def entries_of(content: bytes) -> list[dict[str, Any]]:
    """The entries, if every byte is as it was written."""
    entries: list[dict[str, Any]] = []
    for number, line in enumerate(content.splitlines(keepends=True), 1):
        try:
            entry = json.loads(line)
            body = {name: value for name, value in entry.items() if name != "hash"}
            is_whole = _line(entry) == line and entry["hash"] == digest_of(body)
            follows = entry["run"] == number and entry["previous"] == (entries[-1]["hash"] if entries else None)
        except (ValueError, RecursionError, AttributeError, KeyError):
            raise BrokenLedger(f"line {number} is damaged") from None
        if not is_whole:
            raise BrokenLedger(f"line {number} was changed")
        check_format(LEDGER, entry, "ledger", FORMAT)
        if not follows:
            raise BrokenLedger(f"line {number} does not follow from the line before")
        entries.append(entry)
    if not entries:
        raise BrokenLedger("it is empty")
    return entries


def appended(content: bytes, **facts: Any) -> tuple[bytes, dict[str, Any]]:
    """The ledger with one more run, and that run's entry."""
    entries = entries_of(content) if content else []
    entry = {
        "kind": "ledger",
        "format": FORMAT,
        "run": len(entries) + 1,
        "time": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
        "previous": entries[-1]["hash"] if entries else None,
        **facts,
    }
    entry["hash"] = digest_of(entry)
    return content + _line(entry), entry
