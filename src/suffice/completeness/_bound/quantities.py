"""The kinds of option that only `bound` has."""

import numbers
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from suffice._core import _option_types as option_types

_NUMBER_OR_TEXT = [{"type": "number"}, {"type": "string"}]
_as_number = option_types.real("").convert


def is_array(value: Any) -> bool:
    """Whether `value` is numbers by position. A dataframe, whose columns have names, is not."""
    if isinstance(value, list | tuple):
        return bool(value) and all(item is None or isinstance(item, numbers.Real) or is_array(item) for item in value)
    return hasattr(value, "__array__") and not hasattr(value, "columns") and not isinstance(value, numbers.Real)


def number_or_name(text: str) -> float | str:
    try:
        number: float = _as_number(text)
    except ValueError:
        return text.strip()
    return number


def _as_single(value: Any) -> Any:
    if isinstance(value, str) and value.strip():
        return number_or_name(value)
    return value if is_array(value) else _as_number(value)


def _as_quantity(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(name): _as_single(item) for name, item in value.items()}
    return _as_single(value)


def quantity(help: str, metavar: str = "VALUE") -> option_types.OptionType:
    """A number, a column or an array; or one of those for each probe."""
    schema = {"anyOf": [*_NUMBER_OR_TEXT, {"type": "object", "additionalProperties": {"anyOf": _NUMBER_OR_TEXT}}]}
    return option_types.OptionType(
        help, "a finite number, a column, an array, or one for each probe", _as_quantity, schema, metavar
    )


def prices_kind(help: str) -> option_types.OptionType:
    named = option_types.named_numbers(help, example="A=1,B=2.5", metavar="NAME=PRICE")
    return replace(named, convert=lambda value: value if is_array(value) else named.convert(value))
