"""What every harness's log is turned into: one model's run on one task."""

import hashlib
import json
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from suffice._base._errors import InputError
from suffice._base._format import printable
from suffice.tables import _limits

NONE = "none"
"""The filter or split of a log that has no such thing."""
SPENT = ("cost", "latency", "tokens")
"""What an item took, in dollars, seconds and tokens."""

# Settings end up in models' names, so nothing that may hold a credential is kept.
_PRIVATE = re.compile(r"key(?!word)|token$|secret|passw|auth(?!or$)|credential|header|url|endpoint", re.IGNORECASE)
_IMMATERIAL = re.compile(
    r"batch|device|parallel(?!_tool)|concurrent|connections|retries|timeout|cache|memory|trust_remote"
)


class ScoreKey(NamedTuple):
    metric: str
    filter: str = NONE
    split: str = NONE


class Total(NamedTuple):
    score: float
    size: float | None = None
    stderr: float | None = None


class Group(NamedTuple):
    """The harness's own figures over several tasks."""

    name: str
    tasks: frozenset[str]
    totals: Mapping[ScoreKey, Total]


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
    metadata: dict[tuple[str, int], dict[str, str]] = field(default_factory=dict)
    spent: dict[tuple[str, int], tuple[float | None, ...]] = field(default_factory=dict)
    """In the order of `SPENT`."""
    headline: ScoreKey | None = None
    """What the harness reports first, if it says."""
    made_from: dict[ScoreKey, ScoreKey] = field(default_factory=dict)
    """For a figure that is no plain mean, such as pass@k over epochs: the scores that it is computed from."""
    cluster: str | None = None
    """The key of `metadata` by which the harness clusters its standard errors."""
    groups: list[Group] = field(default_factory=list)
    subsets: dict[str, frozenset[str]] = field(default_factory=dict)
    """By split: the parts of the task that its totals are means over."""
    no_shares: set[str] = field(default_factory=set)
    """Metrics that are no share of items, whatever their range."""
    given_as: tuple[int, str] = (0, "")
    """The position of the input that this is from and, where there are just two inputs, a name for it."""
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

    def mean(self, key: ScoreKey, unscored: float | None = None) -> float | None:
        """Over items, each the mean of its tries. Those without a score count as `unscored`, or not at all."""
        tries = defaultdict(list)
        for (item, _), score in self.scores.get(key, {}).items():
            if (value := unscored if score is None else score) is not None:
                tries[item].append(value)
        return sum(sum(values) / len(values) for values in tries.values()) / len(tries) if tries else None

    def has_mean(self, key: ScoreKey, recorded: float) -> bool:
        """Harnesses differ in whether an item without a score is left out or counts as 0."""
        means = (self.mean(key, unscored) for unscored in (None, 0.0))
        return any(mean is not None and agree(mean, recorded) for mean in means)

    def describe(self, item: str, epoch: int, metadata: Mapping[str, Any] | None, **spent: object) -> None:
        self.metadata[item, epoch] = dict(_cells(metadata or {}))
        self.spent[item, epoch] = tuple(number(spent.get(what)) for what in SPENT)

    def rename_items(self, names: Mapping[str, str]) -> None:
        def renamed(values: Mapping[tuple[str, int], Any]) -> dict[tuple[str, int], Any]:
            return {(names.get(item, item), epoch): value for (item, epoch), value in values.items()}

        self.scores = {key: renamed(scores) for key, scores in self.scores.items()}
        self.metadata, self.spent = renamed(self.metadata), renamed(self.spent)

    def forget_unscored(self, keep: ScoreKey | None = None) -> None:
        """Drop metrics that have no number for any item, such as the text pairs behind a corpus BLEU."""
        self.scores = {
            key: scores for key, scores in self.scores.items() if key == keep or set(scores.values()) != {None}
        }


def number(value: object) -> float | None:
    if isinstance(value, str) and value.lower() in ("true", "false"):
        return float(value.lower() == "true")
    try:
        parsed = float(value) if isinstance(value, int | float | str) else math.nan
    except (ValueError, OverflowError):
        return None
    return parsed if math.isfinite(parsed) else None


def agree(ours: float, recorded: float) -> bool:
    """Some logs round to four places."""
    return math.isclose(ours, recorded, rel_tol=1e-4, abs_tol=1e-4)


def with_sizes(totals: Mapping[ScoreKey, Total]) -> dict[ScoreKey, Total]:
    """One task's totals. Where their size is not recorded, a share of items and its standard error give it away."""
    for score, _, stderr in totals.values():
        size = score * (1 - score) / stderr / stderr + 1 if stderr else 0
        if 2 <= size < 1e7 and all(abs(count - round(count)) < 1e-6 for count in (size, size * score)):
            return {key: total._replace(size=total.size or round(size)) for key, total in totals.items()}
    return dict(totals)


def name(value: object) -> str:
    if not isinstance(value, str | int | float):
        raise TypeError("a name is expected")
    return printable(str(value))


def digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _cells(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Nested keys get dotted names. A long text is cut, and a digest keeps it distinct."""
    for key, value in values.items():
        if isinstance(value, dict):
            yield from _cells(value, f"{prefix}{key}.")
        elif value is not None:
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            most = _limits.LOG_CELL_CHARACTERS
            yield name(f"{prefix}{key}"), name(text if len(text) <= most else f"{text[:most]}… {digest(text)[:12]}")


def settings(values: Mapping[str, Any]) -> dict[str, str]:
    """The settings that may change a score, as short text."""
    return {
        name(key): name(value) if isinstance(value, str | int | float) else digest(value)[:6]
        for key, value in values.items()
        if value not in (None, "", [], {}) and not _PRIVATE.search(key) and not _IMMATERIAL.search(key)
    }
