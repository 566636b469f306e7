"""A table that has not been read yet."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any


@dataclass(frozen=True, slots=True)
class Reading:
    """What the user said about how to read a file. Whatever is left out is detected."""

    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    header_row: int | None = None
    na: tuple[str, ...] = ()
    text: tuple[str, ...] = ()
    date_order: str | None = None
    as_written: bool = False
    """No option, but set for a table that is handed back: it keeps its padding and a row of totals."""

    @classmethod
    def among(cls, options: Mapping[str, Any]) -> "Reading":
        """The reading options among a verb's checked ones."""
        return cls(**{option.name: options[option.name] for option in fields(cls) if options.get(option.name)})


@dataclass(frozen=True, slots=True)
class Source:
    """A path, a dataframe or a list of them, with the options for reading it."""

    data: object
    reading: Reading = field(default_factory=Reading)
    beside: Mapping[str, Any] = field(default_factory=dict)
    """Further columns by name, such as an array of actions, with a value for each row."""
