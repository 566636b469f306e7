"""The one exception that bad input raises."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """Bad input. The message names the cause and the remedy."""


class NoRowsError(InputError):
    """A table is well formed but has no rows."""


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence naming the nearest known name, with a leading space; empty if none is near."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    nearest = difflib.get_close_matches(name.casefold(), by_folded, n=1, cutoff=0.6)
    return f" Did you mean {by_folded[nearest[0]]!r}?" if nearest else ""
