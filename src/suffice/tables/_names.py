"""From what the user typed to the names of columns."""

import fnmatch
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Sequence

import polars as pl

_WORD_BREAKS = re.compile(r"[\s_-]+")
_INDEX = re.compile(r"__index_level_\d+__|Unnamed: 0(\.\d+)?|\.\.\.1|rownames")
_PERHAPS_INDEX = re.compile(r"index|level_0|X(\.\d+)?")
_RELATION = "relation|qualifier|operator|modifier|censor(?:ing|ed)?"
RELATION_NAME = re.compile(rf"(?:(.*?)[\s_.-]*(?:{_RELATION})|(?:{_RELATION})[\s_.-]+(.+))", re.IGNORECASE)


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().strip()


def _loosely(name: str) -> str:
    return _WORD_BREAKS.sub(" ", _folded(name).removeprefix("# "))  # NumPy writes its header as a comment.


class NameIndex:
    """Names that are looked up many times."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._by_form: dict[Callable[[str], str], dict[str, list[int]]] = {}

    def matching(self, name: str) -> list[int]:
        """Positions of the columns called `name`: exactly, or else apart from case and word breaks."""
        for form in (str, _folded, _loosely):
            if form not in self._by_form:
                positions: dict[str, list[int]] = {}
                for position, candidate in enumerate(self._names):
                    positions.setdefault(form(candidate), []).append(position)
                self._by_form[form] = positions
            if found := self._by_form[form].get(form(name)):
                return list(found)
        return []


def matching_name(name: str, names: Sequence[str]) -> list[int]:
    return NameIndex(names).matching(name)


def is_index(name: str, position: int) -> bool:
    """Whether pandas or R wrote this column to name the rows."""
    return bool(_INDEX.fullmatch(name)) or (position == 0 and not name)


def may_be_index(name: str) -> bool:
    """Whether pandas or R gives this name to an index that has been made a column. Data may have it too."""
    return bool(_PERHAPS_INDEX.fullmatch(name))


def matching_glob(pattern: str, names: Sequence[str]) -> list[int]:
    """Positions of the named columns that fit `pattern`, ignoring case only if nothing fits otherwise."""
    for form in (str, _folded, _loosely):
        fits = re.compile(fnmatch.translate(form(pattern))).match
        if found := [position for position, name in enumerate(names) if name and fits(form(name))]:
            return found
    return []


def is_glob(pattern: str) -> bool:
    return any(mark in pattern for mark in "*?[")


def split_list(patterns: Sequence[str], names: Sequence[str]) -> list[str]:
    """Split comma-separated lists, except where the whole is a column's name."""
    index = NameIndex(names)
    parts: list[str] = []
    for pattern in patterns:
        parts += [pattern] if index.matching(pattern) else filter(None, map(str.strip, pattern.split(",")))
    return parts


def unused_name(name: str, taken: Collection[str]) -> str:
    """`name`, with a number after it if it is taken."""
    candidate, copy = name, 1
    while candidate in taken:
        copy += 1
        candidate = f"{name}_{copy}"
    return candidate


def named_apart(columns: Iterable[tuple[str, pl.Expr]]) -> list[pl.Expr]:
    """Expressions under their names. A name that is already in use gets a number."""
    named: dict[str, pl.Expr] = {}
    for name, values in columns:
        named[unused_name(name, named)] = values
    return [values.alias(name) for name, values in named.items()]
