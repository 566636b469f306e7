"""TOML as editors save it."""

import re
import tomllib
from typing import Any

from suffice._base._encoding import detect_encoding

_MOST_LEVELS = 100
# The parser's time and memory grow with the square of a dotted key's length, so look before it does.
_LONG_KEY = re.compile(rf"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){{{_MOST_LEVELS}}}""")


def toml_text(content: bytes) -> str:
    return content.decode(detect_encoding(content))


def parse_toml(text: str) -> dict[str, Any]:
    """Raises ValueError, for the caller to say which file is at fault."""
    too_deep = ValueError(f"it is nested deeper than the limit of {_MOST_LEVELS} levels")
    if _LONG_KEY.search(text):
        raise too_deep
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise too_deep from None
