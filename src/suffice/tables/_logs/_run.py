"""What every harness's log is turned into: one model's run on one task."""

import hashlib
import json
import math
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from suffice._base._errors import InputError
from suffice._base._format import printable

NONE = "none"
"""The filter or split of a log that has no such thing."""

# Settings end up in models' names, so nothing that may hold a credential is kept.
_PRIVATE = re.compile(r"key|token$|secret|passw|auth|credential|header|url|endpoint", re.IGNORECASE)
_IMMATERIAL = re.compile(r"batch|device|parallel|concurrent|connections|retries|timeout|cache|memory|trust_remote")


class ScoreKey(NamedTuple):
    metric: str
    filter: str = NONE
    split: str = NONE


class Total(NamedTuple):
    score: float
    size: float | None = None
    stderr: float | None = None


@dataclass
class Run:
    source: str
    model: str
    task: str
    when: str = ""
    settings: dict[str, str] = field(default_factory=dict)
    scores: dict[ScoreKey, dict[tuple[str, int], float | None]] = field(default_factory=dict)
    """By item and epoch."""
    totals: dict[ScoreKey, Total] = field(default_factory=dict)
    questions: dict[str, str] = field(default_factory=dict)
    """A digest of each item's content, where the log has it."""
    planned: float | None = None
    finished: bool = True
    lower_is_better: dict[str, bool] = field(default_factory=dict)
    aliases: dict[str, str] = field(default_factory=dict)
    perturbed: Counter[ScoreKey] = field(default_factory=Counter)
    notes: set[str] = field(default_factory=set)
    """Codes of findings, which `_checks` words."""

    @property
    def label(self) -> str:
        return f"{self.model} on {self.task}"

    @property
    def keys(self) -> list[ScoreKey]:
        return list(dict.fromkeys([*self.totals, *self.scores]))

    @property
    def items(self) -> set[str]:
        return {item for scores in self.scores.values() for item, _ in scores}

    def add(self, key: ScoreKey, item: str, epoch: int, score: float | None) -> None:
        scores = self.scores.setdefault(key, {})
        if (item, epoch) in scores:
            raise InputError(f"{self.source} scores one item twice. If logs were joined, give them as separate files.")
        if not 0 <= epoch < 2**31:
            raise InputError(f"{self.source} has an epoch out of range. Fetch or write the log again.")
        scores[item, epoch] = score

    def forget_unscored(self) -> None:
        """Drop metrics that have no number for any item, such as the text pairs behind a corpus BLEU."""
        self.scores = {key: scores for key, scores in self.scores.items() if set(scores.values()) != {None}}


def number(value: object) -> float | None:
    if isinstance(value, str) and value.lower() in ("true", "false"):
        return float(value.lower() == "true")
    try:
        parsed = float(value) if isinstance(value, int | float | str) else math.nan
    except (ValueError, OverflowError):
        return None
    return parsed if math.isfinite(parsed) else None


def name(value: object) -> str:
    if not isinstance(value, str | int | float):
        raise TypeError("a name is expected")
    return printable(str(value))


def digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def settings(values: Mapping[str, Any]) -> dict[str, str]:
    """The settings that may change a score, as short text."""
    return {
        name(key): name(value) if isinstance(value, str | int | float) else digest(value)[:6]
        for key, value in values.items()
        if value not in (None, "", [], {}) and not _PRIVATE.search(key) and not _IMMATERIAL.search(key)
    }
