"""Kinds of option. A kind checks a value from Python, the command line or a study file alike."""

import math
import numbers
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

Role = Literal["setting", "table", "input", "output"]
_STRINGS = {"anyOf": [{"type": "string"}, {"type": "array", "items": {"type": "string"}}]}


@dataclass(frozen=True, eq=False)
class OptionType:
    """An option's meaning and the values that it takes."""

    help: str
    expects: str
    convert: Callable[[Any], Any]
    """Returns the checked value, or raises ValueError or TypeError."""
    schema: Mapping[str, Any]
    metavar: str
    role: Role = "setting"
    repeatable: bool = False
    runs_code: bool = False
    """Whether a value can name code to load: any value of an input, or one with a colon in a setting."""
    built_in: tuple[str, ...] = ()
    """The names that stand for something built in, and so load no code."""
    is_state: bool = False
    """Whether it is a file that the verb may change."""


def _as_number(value: Any) -> float:
    if isinstance(value, str):
        return float(value.strip()[:-1] + "e-2") if value.strip().endswith("%") else float(value)
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError
    return float(value)


def _bounded(accepts: Callable[[float], bool]) -> Callable[[Any], float]:
    def convert(value: Any) -> float:
        result = _as_number(value)
        if not math.isfinite(result) or not accepts(result):
            raise ValueError
        return result

    return convert


def _as_text(value: Any) -> str:
    if not isinstance(value, str) or not value:
        raise TypeError
    return value


def _as_texts(value: Any) -> tuple[str, ...]:
    several = isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)
    items = list(value) if several else [value]
    if not all(isinstance(item, str | numbers.Real) and item != "" for item in items):
        raise TypeError
    return tuple(str(item) for item in items)


def _as_path(value: Any) -> str:
    return _as_text(os.fspath(value))


def _as_flag(value: Any) -> bool:
    if not isinstance(value, bool):
        raise TypeError
    return value


as_fraction = _bounded(lambda value: 0 < value < 1)
as_share = _bounded(lambda value: 0 <= value <= 1)
as_amount = _bounded(lambda value: value >= 0)


def flag(help: str) -> OptionType:
    return OptionType(help, "true or false", _as_flag, {"type": "boolean"}, "")


def text(help: str, metavar: str = "TEXT") -> OptionType:
    return OptionType(help, "text", _as_text, {"type": "string"}, metavar)


def texts(help: str, metavar: str = "TEXT") -> OptionType:
    return OptionType(help, "text or a list of texts", _as_texts, _STRINGS, metavar, repeatable=True)


def columns(help: str) -> OptionType:
    expects = "a column name, a glob or a list of them"
    return OptionType(help, expects, _as_texts, _STRINGS, "COLUMNS", repeatable=True)


def choice(help: str, *choices: str) -> OptionType:
    def convert(value: Any) -> str:
        return choices[choices.index(value)]

    return OptionType(help, "one of " + ", ".join(choices), convert, {"enum": list(choices)}, "|".join(choices))


def whole(help: str, least: int = 0, most: int = 2**53) -> OptionType:
    within = _bounded(lambda value: value == int(value) and least <= value <= most)
    expects = f"a whole number from {least:,} " + (f"to {most:,}" if most < 2**53 else "up")
    schema = {"type": "integer", "minimum": least, "maximum": most}
    return OptionType(help, expects, lambda value: int(within(value)), schema, "N")


def fraction(help: str) -> OptionType:
    schema = {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1}
    return OptionType(help, "a fraction between 0 and 1, such as 0.05", as_fraction, schema, "RATE")


def share(help: str) -> OptionType:
    return OptionType(help, "a share from 0 to 1", as_share, {"type": "number", "minimum": 0, "maximum": 1}, "RATE")


def amount(help: str) -> OptionType:
    return OptionType(help, "a number, 0 or more", as_amount, {"type": "number", "minimum": 0}, "NUMBER")


def real(help: str) -> OptionType:
    return OptionType(help, "a finite number", _bounded(lambda _: True), {"type": "number"}, "NUMBER")


def named_numbers(
    help: str,
    *,
    example: str,
    each: Callable[[Any], float] = as_amount,
    bare: Callable[[str], tuple[str, Any]] | None = None,
    metavar: str = "NAME=NUMBER",
) -> OptionType:
    """Pairs such as 'A=1,B=2.5'. `bare` says what an entry without '=' means, if it is allowed."""

    def pair(entry: str) -> tuple[str, Any]:
        name, equals, value = entry.rpartition("=")
        if equals:
            return name.strip(), each(value)
        if bare is None:
            raise ValueError
        return bare(entry.strip())

    def convert(value: Any) -> dict[str, Any]:
        if isinstance(value, Mapping):
            pairs = [(str(name), each(number)) for name, number in value.items()]
        else:
            pairs = [pair(entry) for entries in _as_texts(value) for entry in entries.split(",")]
        if not pairs or len(dict(pairs)) < len(pairs):
            raise ValueError
        return dict(pairs)

    forms = [{"type": "object", "additionalProperties": {"type": "number"}}, {"type": "number"}]
    schema = {"anyOf": [*forms, *_STRINGS["anyOf"]]}
    return OptionType(help, f"written like {example}, each name once", convert, schema, metavar, repeatable=True)


def table(help: str) -> OptionType:
    return OptionType(help, "a table", lambda value: value, _STRINGS, "TABLE", role="table", repeatable=True)


def input_file(help: str, metavar: str = "FILE") -> OptionType:
    """A stored file, or the object that it was saved from."""
    return OptionType(help, "a file", lambda value: value, {"type": "string"}, metavar, role="input")


def code(help: str) -> OptionType:
    """Something to load and run, or the object itself."""
    return OptionType(help, "a model", lambda value: value, _STRINGS, "MODEL", role="input", runs_code=True)


def output(help: str, metavar: str = "FILE") -> OptionType:
    return OptionType(help, "a path", _as_path, {"type": "string"}, metavar, role="output")
