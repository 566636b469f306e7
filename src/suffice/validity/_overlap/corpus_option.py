"""The kind of --corpus, which takes paths or the documents themselves."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from suffice._core import _option_types as option_types

_ENDING = re.compile(r"\.(txt|md|jsonl?|ndjson|parquet|gz|zstd?|bz2|xz)$", re.IGNORECASE)


def _looks_like_path(text: str) -> bool:
    return len(text) < 1000 and (len(text.split()) < 5 or bool(_ENDING.search(text)) or os.path.lexists(text))


def _convert(value: Any) -> Any:
    """A tuple of paths, or an iterator of documents. A mistyped path must never pass for a clean corpus."""
    if isinstance(value, str | os.PathLike):
        return (value,)
    if not isinstance(value, Iterable) or isinstance(value, bytes | Mapping) or hasattr(value, "columns"):
        raise TypeError
    if isinstance(value, list | tuple) and all(
        isinstance(own, os.PathLike) or (isinstance(own, str) and _looks_like_path(own)) for own in value
    ):
        return tuple(value)
    return iter(value)


CORPUS = replace(
    option_types.texts(
        "The training text: text, JSON Lines or Parquet files, folders or globs; in Python, also strings."
    ),
    expects="paths, or an iterable of strings",
    convert=_convert,
    metavar="PATH",
    role="input",
)
