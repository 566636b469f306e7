"""A campaign as the sum of its events. All that the guarantee rests on is derived here, and no model is fitted."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import Field

from suffice._core._stored import Stored
from suffice.completeness._campaign.result import Round, Status
from suffice.completeness._rules.base import Input, Label
from suffice.stats._arrays import Booleans, Integers
from suffice.stats._random import splitmix64
from suffice.stats._spot_checks import pointwise_bounds, simultaneous_bounds
from suffice.tables._labels import label_key

UNMEASURED, FAILED = -1, -2
_ROUNDING = 1e-9
_SHORTEST_WORD = 3


class Rules(Stored):
    """What `init` fixes."""

    id: tuple[str, ...]
    inputs: tuple[Input, ...]
    action: str
    limit: float = Field(gt=0, lt=1)
    hit: Label | None
    """The action that must not be missed. Without one, the limit is on errors."""
    confidence: float = Field(gt=0, lt=1)
    batch: int = Field(ge=1)
    rounds: int | None
    seed: int
    na: tuple[str, ...]
    digest: str

    def alpha(self, attempt: int) -> float:
        """An attempt's share of the probability of failure. The shares sum to less than all of it."""
        return 0.9 * (1 - self.confidence) * 0.1 ** (attempt - 1)

    def risk_bounds(self, pool: int, rate: float, attempt: int = 1) -> tuple[int, ...]:
        return simultaneous_bounds(int(self.limit * pool * (1 - rate) + _ROUNDING), rate, self.alpha(attempt))


@dataclass(frozen=True)
class Library:
    rows: pl.DataFrame
    """As the user gave them."""
    ids: pl.Series
    evidence: pl.DataFrame


@dataclass(frozen=True)
class Event:
    kind: Literal["results", "elsewhere", "ask", "freeze", "retry"]
    body: Mapping[str, Any] = field(default_factory=dict)
    arrays: Mapping[str, NDArray[Any]] = field(default_factory=dict)


@dataclass(frozen=True)
class Draw:
    """The frozen pool, safest first, and which of its rows are checked."""

    order: Integers
    labels: Integers
    known_actions: int
    key: int
    rate: float
    attempt: int

    @property
    def marked(self) -> Booleans:
        return splitmix64(np.arange(1, len(self.order) + 1), self.key) < self.rate


@dataclass(frozen=True)
class Cut:
    """A prefix of the pool: how many of its rows are decided, and the bound on the bad ones among those."""

    width: int = 0
    decided: int = 0
    bound: float = 0
    errors: int = 0
    """For risk: the errors that results have shown among the prefix's unmarked rows."""


class Campaign:
    def __init__(self, rules: Rules, library: Library, elsewhere: pl.DataFrame) -> None:
        """`elsewhere` is the evidence of the labelled rows that are not in the library."""
        self.rules, self.library, self.elsewhere = rules, library, elsewhere
        self.events: list[Event] = []
        self.actions: list[Any] = []
        self.codes: Integers = np.full(len(library.ids), UNMEASURED)
        self.elsewhere_codes: Integers = np.zeros(0, dtype=np.int64)
        self.asked: Booleans = np.zeros(len(self.codes), dtype=bool)
        self.draws: list[Draw] = []
        """One for each attempt."""
        self.draw: Draw | None = None
        """The last of them, unless the campaign has gone back to learning."""
        self.cut = Cut()
        self.certified: Cut | None = None
        """The cut as it was when it became final. Later results may widen it, and never narrow it."""
        self.refuted = False
        self.history: list[Round] = []
        self.forecast: Mapping[str, Any] = {}

    def apply(self, event: Event) -> None:
        self.events.append(event)
        body, arrays = event.body, event.arrays
        self.actions += body.get("new_actions", [])
        self.forecast = body.get("forecast", self.forecast)
        if event.kind == "elsewhere":
            self.elsewhere_codes = arrays["codes"]
        elif event.kind == "ask":
            self.asked[arrays["rows"]] = True
            if self.rules.hit is None:  # Any attempt so far has failed, and is given up.
                self.draw, self.cut = None, Cut()
        elif event.kind == "retry":
            self.codes[arrays["rows"]] = UNMEASURED
        elif event.kind == "results":
            self._record(arrays["rows"], arrays["codes"])
        else:
            order, attempt = arrays["order"], 1 + len(self.draws)
            self.draw = Draw(order, arrays["labels"], body["actions"], body["key"], body["rate"], attempt)
            self.draws.append(self.draw)
            self.asked[order[self.draw.marked]] = True
            self._settle(self.draw)

    def _record(self, rows: Integers, codes: Integers) -> None:
        phase = "checking" if self.draw else "learning" if self.asked.any() else "given"
        self.codes[rows] = codes
        bound = self._settle(self.draw) if self.draw else None
        self.history.append(
            Round(
                phase=phase,
                results=int((codes >= 0).sum()),
                failed=int((codes == FAILED).sum()),
                measured=self.measured,
                hits=self._usual_hits if self.rules.hit is None else self.hits,
                decided=self.cut.decided,
                estimate=self.forecast.get("rate") if phase == "learning" else None,
                bound=bound,
            )
        )

    @property
    def measured(self) -> int:
        return int((self.codes >= 0).sum())

    @property
    def hit_code(self) -> int:
        """Past the end of `actions` until a hit has been seen."""
        keys = [action_key(action) for action in (*self.actions, self.rules.hit)]
        return keys.index(keys[-1])

    @property
    def hits(self) -> int:
        return int((self.codes == self.hit_code).sum())

    @property
    def _usual_hits(self) -> int | None:
        """Where no hit is named and the actions are yes and no: the rows that were measured as yes."""
        keys = [action_key(action) for action in self.actions]
        if not set(keys) <= {0, 1}:
            return None
        return int((self.codes == keys.index(1)).sum()) if 1 in keys else 0

    @property
    def may_miss(self) -> float:
        return self.hits * self.rules.limit / (1 - self.rules.limit)

    @property
    def outstanding(self) -> Integers:
        return np.flatnonzero(self.asked & (self.codes == UNMEASURED))

    @property
    def decisions(self) -> Integers:
        """The frozen label of each decided row, and UNMEASURED for the others."""
        decisions = np.full(len(self.codes), UNMEASURED)
        if draw := self.draw:
            chosen = np.flatnonzero((~draw.marked & (self.codes[draw.order] < 0))[: self.cut.width])
            decisions[draw.order[chosen]] = draw.labels[chosen]
        return decisions

    @property
    def undecided(self) -> Integers:
        """The rows that are neither decided, measured nor failed."""
        return np.flatnonzero((self.codes == UNMEASURED) & (self.decisions == UNMEASURED))

    @property
    def status(self) -> Status:
        if self.certified:
            return "insufficient" if self.refuted else "certified"
        if not len(self.outstanding):
            return "insufficient"
        return "checking" if self.draw else "learning"

    def is_bad(self, codes: Integers, labels: Integers, known_actions: int) -> Booleans:
        if self.rules.hit is None:
            return np.asarray((codes >= 0) & (codes != labels))
        # A value that first appears after the freeze could be a misspelled hit.
        return np.asarray((codes == self.hit_code) | (codes >= known_actions))

    def _settle(self, draw: Draw) -> float | None:
        """Find the cut. Returns the bound, as a rate, on all unmarked rows of the pool that have no result."""
        rules, marked, codes = self.rules, draw.marked, self.codes[draw.order]
        bad, unknown = self.is_bad(codes, draw.labels, draw.known_actions), codes < 0
        marked_bad, sizes = np.cumsum(marked & (bad | unknown)), np.cumsum(~marked & unknown)
        if not len(sizes) or self.refuted:
            return None
        if rules.hit is None:
            listed = np.array([*rules.risk_bounds(len(codes), draw.rate, draw.attempt), np.inf])
            # Errors found among unmarked rows are not taken off: bad news must never tighten a bound.
            bounds, errors = listed[np.minimum(marked_bad, len(listed) - 1)], np.cumsum(~marked & bad)
            allowed = rules.limit * sizes
        else:
            bounds = pointwise_bounds(np.arange(marked_bad[-1] + 1), draw.rate, rules.alpha(1))[marked_bad]
            errors, allowed = np.zeros_like(sizes), np.full(len(sizes), self.may_miss)
        is_exceeded = errors > bounds
        bounds = np.minimum(bounds, sizes)

        def cut_at(end: int) -> Cut:
            return Cut(end + 1, int(sizes[end]), float(bounds[end]), int(errors[end]))

        # More errors than some bound allows show that this draw was a misleading one, so it decides nothing new.
        passing = np.flatnonzero(~is_exceeded.any() & (bounds <= allowed + _ROUNDING) & (sizes > 0))
        self.cut = cut_at(int(passing[-1])) if len(passing) else Cut()
        if self.certified:
            left = cut_at(self.certified.width - 1)
            self.refuted = bool(is_exceeded[left.width - 1]) or self._too_many_missed(draw, left)
            if self.refuted or self.cut.decided <= left.decided:
                self.cut = Cut() if self.refuted else left
            else:
                self.certified = self.cut
        elif self.cut.decided:
            is_drawn = not np.any(marked & (codes == UNMEASURED))
            if is_drawn and (rules.hit is None or not len(self.undecided)):
                self.certified = self.cut
        rest = self.cut if self.certified else cut_at(int(np.argmax(sizes)))
        if rest.bound >= rest.decided:
            return None
        return rest.bound / (rest.decided if rules.hit is None else rest.bound + self.hits)

    def _too_many_missed(self, draw: Draw, left: Cut) -> bool:
        """Whether results for decided rows prove that more than the limit of all hits were among them."""
        if self.rules.hit is None:
            return False
        decided = draw.order[: left.width][~draw.marked[: left.width] & ~self.asked[draw.order[: left.width]]]
        could_be_hits = self.hits + np.sum(self.codes < 0) - left.decided
        return bool(np.sum(self.codes[decided] == self.hit_code) > self.rules.limit * could_be_hits + _ROUNDING)


def action_key(action: Any) -> Any:
    """Results come in many files, which may spell one action in many ways. In a symbol such as Co, case matters."""
    return label_key(action, fold_case=isinstance(action, str) and len(action.strip()) >= _SHORTEST_WORD)
