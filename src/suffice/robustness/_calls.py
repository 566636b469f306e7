"""Calling a model that may cost money or be busy: passing errors, a budget, and no row sent twice."""

import hashlib
import math
import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from suffice.robustness._native import cells_by_row, rows_of, size_of
from suffice.stats._arrays import Booleans, Integers

FIRST_PAUSE = 0.05
"""In seconds. It doubles with each error in a row."""
_PAUSES, _PAUSES_AFTER_GIVING_UP = 10, 3
_LONGEST_PAUSE = 120.0
_OUTAGE = 5
"""After giving up on so many batches in a row, the service is taken to be down."""
_BATCH = 64
_STREAK = 8
_PASSING_STATUSES = (408, 425, 429, 500, 502, 503, 504, 529)
_PASSING_TYPES = re.compile(r"RateLimit|Timeout|Connect(ion)?Error|Overloaded|Throttl|ServiceUnavailable")
_PASSING_WORDS = re.compile(
    r"^429\b|(http|status|code|error)\W{0,3}(429|50[234])\b|too many requests|rate.?limit", re.IGNORECASE
)


class Unanswered(Exception):
    """No row got an answer, through no fault of the model's."""


class WrongShape(ValueError):
    pass


@dataclass(frozen=True)
class Reply:
    output: Any
    """An array with an entry for each row. Those of unanswered rows mean nothing."""
    unanswered: Booleans | None = None

    @classmethod
    def of(cls, outputs: dict[int, Any], rows: int, why: str) -> "Reply":
        """From the outputs of the rows that were answered, by position."""
        if not outputs:
            raise Unanswered(why)
        filler = next(iter(outputs.values()))
        output = as_output([outputs.get(row, filler) for row in range(rows)])
        return cls(output, np.array([row not in outputs for row in range(rows)]))


def as_output(returned: Any) -> Any:
    has_gaps = isinstance(returned, list) and any(entry is None or entry is np.nan for entry in returned)
    output = np.asarray(returned, dtype=object if has_gaps else None)
    return output[:, 0] if output.ndim == 2 and output.shape[1] == 1 else output


def described(error: BaseException) -> str:
    return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0][:200]}".rstrip(".: ")


def is_passing(error: BaseException) -> bool:
    """Whether the same call may well work later. HTTP clients differ in where they keep the status."""
    for holder in (error, getattr(error, "response", None)):
        for name in ("status_code", "status", "code"):
            if isinstance(status := getattr(holder, name, None), int) and 400 <= status < 600:
                return status in _PASSING_STATUSES
    if any(_PASSING_TYPES.search(base.__name__) for base in type(error).__mro__) or _PASSING_WORDS.search(str(error)):
        return True
    cause = getattr(error, "reason", None) or error.__cause__
    return isinstance(cause, BaseException) and is_passing(cause)


def _retry_after(error: BaseException) -> float:
    headers = getattr(getattr(error, "response", error), "headers", None) or {}
    seconds = str(headers.get("Retry-After", ""))
    return float(seconds) if re.fullmatch(r"\d+(\.\d+)?", seconds) else 0.0


def row_keys(table: Any) -> list[str]:
    """Equal for rows with equal inputs, also in another run. The letter keeps spreadsheets from seeing a number."""
    return [f"k{hashlib.blake2b(_as_bytes(cells), digest_size=10).hexdigest()}" for cells in cells_by_row(table)]


def _as_bytes(cell: Any) -> bytes:
    if isinstance(cell, tuple):
        return repr([_as_bytes(part) for part in cell]).encode()
    if hasattr(cell, "getbands") or (isinstance(cell, np.ndarray) and cell.dtype != object):
        return repr(np.shape(cell)).encode() + np.asarray(cell).tobytes()
    if isinstance(cell, np.ndarray):
        return _as_bytes(tuple(cell))
    return (f"{cell:.14g}" if isinstance(cell, float) else repr(cell)).encode()


@dataclass
class Caller:
    """Calls a model with all the rows at once, unless passing errors force smaller batches."""

    _batch: float = math.inf
    _given_up: int = 0
    _given_up_in_a_row: int = 0
    _why: str = ""

    @property
    def why(self) -> str:
        """Why the last unanswered row was."""
        return self._why

    def ask(self, method: str, call: Callable[[Any], Any], build: Callable[[], Any]) -> Reply:
        """`build` makes a fresh table. Errors that are not passing are passed on."""
        try:
            return Reply(call(build()))
        except Exception as error:
            if not is_passing(error):
                raise
            self._pause(error, 1)
        table = build()
        return Reply.of(dict(self._outputs(call, table, np.arange(size_of(table)))), size_of(table), self._why)

    def _outputs(self, call: Callable[[Any], Any], table: Any, rows: Integers) -> Iterator[tuple[int, Any]]:
        """Each row that gets an answer, with that answer."""
        errors, streak, size = 0, 0, int(min(self._batch, len(rows)))
        while len(rows):
            batch = rows[:size]
            try:
                output = self._send(call, table, batch)
            except Unanswered as error:
                self._why = str(error)
                return
            except Exception as error:
                if not is_passing(error):
                    raise
                errors, streak, self._why = errors + 1, 0, described(error)
                if self._pause(error, errors):
                    # A function that makes one request for each row may never get through a large batch.
                    size = size if errors == 1 else max(1, len(batch) // 4)
                    continue
                self._given_up, self._given_up_in_a_row = self._given_up + 1, self._given_up_in_a_row + 1
                if self._given_up_in_a_row >= _OUTAGE:
                    return
            else:
                self._given_up_in_a_row, streak = 0, streak + 1
                size = int(min(self._batch, 2 * size, len(rows))) if streak % _STREAK == 0 else size
                yield from zip(batch.tolist(), output.tolist() if output.ndim == 1 else output, strict=True)
            rows, errors = rows[len(batch) :], 0

    def _send(self, call: Callable[[Any], Any], table: Any, rows: Integers) -> Any:
        output = call(rows_of(table, rows))
        if output.shape[:1] != (len(rows),):
            raise WrongShape(f"the shape {output.shape} for {len(rows):,} rows")
        return output

    def _pause(self, error: BaseException, errors: int) -> bool:
        """False if it is time to give up."""
        if errors > (_PAUSES_AFTER_GIVING_UP if self._given_up else _PAUSES) or self._given_up_in_a_row >= _OUTAGE:
            return False
        time.sleep(min(max(FIRST_PAUSE * 2 ** (errors - 1), _retry_after(error)), _LONGEST_PAUSE))
        return True


@dataclass
class MeteredCaller(Caller):
    """Remembers answers, and so takes a row's answer not to depend on the other rows."""

    budget: float = math.inf
    sent: int = 0
    """Without the rows of calls that met a passing error."""
    _batch: float = _BATCH
    _known: dict[tuple[str, str], Any] = field(default_factory=dict)
    _refused: dict[tuple[str, str], Exception] = field(default_factory=dict)
    remembers: bool = True

    def ask(self, method: str, call: Callable[[Any], Any], build: Callable[[], Any]) -> Reply:
        table = build()
        keys = [(method, key) for key in row_keys(table)]
        for key in self._refused.keys() & keys:
            raise self._refused[key].with_traceback(None)
        new = {key: row for row, key in enumerate(keys) if key not in self._known}
        found = {key: self._known[key] for key in keys if key not in new}
        try:
            for row, output in self._outputs(call, table, np.array(list(new.values()), dtype=np.int64)):
                found[keys[row]] = output
                if self.remembers:
                    self._known[keys[row]] = output
        except Exception as error:
            if len(new) == 1:
                self._refused[next(iter(new))] = error
            raise
        return Reply.of({row: found[key] for row, key in enumerate(keys) if key in found}, len(keys), self._why)

    def _send(self, call: Callable[[Any], Any], table: Any, rows: Integers) -> Any:
        if self.sent + len(rows) > self.budget:
            raise Unanswered("the budget ran out")
        self.sent += len(rows)
        try:
            return super()._send(call, table, rows)
        except Exception as error:
            self.sent -= len(rows) * is_passing(error)
            raise
