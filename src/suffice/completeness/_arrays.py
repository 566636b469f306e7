"""An action that is given as an array, beside the table."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from suffice._base._errors import InputError
from suffice._base._source import Source

_UNNAMED = "y"


def with_labels(
    source: Source, evidence: Sequence[str] | None, action: str | Collection[Any]
) -> tuple[Source, Sequence[str], str]:
    """The table with the array as a column, the evidence (by default all the other columns) and the action's name."""
    if isinstance(action, str):
        if evidence is None:
            raise InputError("--evidence is required. Give a column name, a glob or a list of them.")
        return source, evidence, action
    taken = {str(name).casefold() for name in getattr(source.data, "columns", ())}
    name = given if isinstance(given := getattr(action, "name", None), str) and given.isidentifier() else _UNNAMED
    while name.casefold() in taken:
        name += "_"
    return replace(source, beside={name: action}), evidence or ("*",), name
