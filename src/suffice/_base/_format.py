"""How numbers and names are written for people."""

import math
import re
from collections.abc import Callable, Sequence

UNKNOWN = "n/a"
# Control characters, and the marks that reorder the text around them.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def percent(share: float | None) -> str:
    """A fraction as a percentage that never rounds to 0% or 100% unless it is exactly that."""
    if share is None or math.isnan(share):
        return UNKNOWN
    if share in (0, 1):
        return f"{share:.0%}"
    margin = 100 * min(abs(share), abs(1 - share))
    digits = max(1, 1 - math.floor(math.log10(margin)))
    text = f"{100 * share:.{min(digits, 12)}f}"
    return text.rstrip("0").rstrip(".") + "%"


def exact_percent(rate: float) -> str:
    """A limit is never rounded, which could promise more than was tested."""
    return f"{100 * rate:.10f}".rstrip("0").rstrip(".") + "%"


def number(value: float | None, digits: int = 3) -> str:
    """A number with thousands marks, or with `digits` significant digits if it is small."""
    if value is None or math.isnan(value):
        return UNKNOWN
    if math.isfinite(value) and abs(value) < 1e15 and (value == int(value) or abs(value) >= 10 ** (digits - 1)):
        return f"{value + 0:,.0f}"
    return f"{value:.{digits}g}"


def format_score(value: float | None, is_share: bool, digits: int = 3) -> str:
    """A score: a percentage if it is a share of items, else a number."""
    return percent(value) if is_share else number(value, digits)


def format_gap(gap: float | None, is_share: bool) -> str:
    """A difference of scores: in percentage points if they are shares."""
    if gap is None or not is_share:
        return number(gap)
    points = number(100 * gap)
    return f"{points} point{'' if points == '1' else 's'}"


def format_interval(low: float | None, high: float | None, write: Callable[[float], str] = number) -> str:
    return "not estimable" if low is None or high is None else f"{write(low)} to {write(high)}"


def pluralize(count: int, singular: str, plural: str | None = None) -> str:
    """'1 row', '1,200 rows'."""
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"


def join_names(names: Sequence[object], most: int = 6) -> str:
    """'a, b and c', cut short after `most` names."""
    shown = [str(name) for name in names[:most]]
    if len(names) > most:
        shown.append(f"{len(names) - most:,} more")
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def format_value(value: object) -> str:
    """A table's value as a person would write it."""
    if value is None:
        return "empty"
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def quoted(text: object, most: int = 60) -> str:
    """A user's text in quotes, short enough for a message."""
    text = str(text)
    return repr(text if len(text) <= most else text[: most - 3] + "...")


def printable(text: str) -> str:
    """Text with its control characters spelled out, so that a terminal shows them and obeys none."""
    return _UNPRINTABLE.sub(lambda match: match.group().encode("unicode_escape").decode(), text)
