"""The error rates that a guarantee can limit. A new one is a subclass of `Risk`, listed in `RISKS`."""

import math
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import ClassVar, Literal

import numpy as np

from suffice.stats._arrays import Booleans, Floats, Integers
from suffice.stats._binomial import critical_count, zero_failure_sample_size


@dataclass(frozen=True)
class Cases:
    """For each row, the codes of the action that a rule gives it, if it decides, and of the action that it needs."""

    predicted: Integers
    actual: Integers


@dataclass(frozen=True)
class Risk:
    """A limit on how often an event happens among some rows. Only a decided row can have the event."""

    limit: float
    action: int | None = None
    """The code of the action that it is about, if it is `per_action`."""

    name: ClassVar[str]
    """Of its option, and in stored and printed JSON."""
    per_action: ClassVar[bool] = False
    only_decided: ClassVar[bool] = False
    """Whether undecided rows are left out of the rate. If they count, it can only grow as a rule decides more."""
    test: ClassVar[Literal["binomial", "mean"]] = "binomial"
    """An exact test at the confidence level, or conformal risk control, which needs a rate that only grows."""

    # Its words. {action} stands for the action's column or expression, and {value} for the action.
    population: ClassVar[str]
    failure: ClassVar[str] = "get a wrong decision"
    limit_name: ClassVar[str]
    heading: ClassVar[str]

    @staticmethod
    def as_asked(rate: float) -> float:
        """From the limit to the number that its option takes, and back."""
        return rate

    def among(self, cases: Cases) -> Booleans:
        """The rows that the rate is about. Unless it is `only_decided`, they must not depend on `predicted`."""
        return np.ones(len(cases.actual), dtype=bool)

    def event(self, cases: Cases) -> Booleans:
        return np.asarray(cases.predicted != cases.actual)

    def masks(self, cases: Cases, decided: Booleans) -> tuple[Booleans, Booleans]:
        """The rate's numerator and denominator, as rows, under a rule that decides these."""
        among = self.among(cases)
        return among & decided & self.event(cases), among & decided if self.only_decided else among

    def allowed_events(self, trials: Floats, level: float) -> Floats:
        """The most events that pass its test; -1 if even none is too many."""
        if self.test == "mean":
            return np.floor(self.limit * (trials + 1)) - 1
        return critical_count(trials, self.limit, level)

    def fewest_trials(self, level: float) -> int:
        """How many trials pass its test if none has the event."""
        return math.ceil(1 / self.limit - 1) if self.test == "mean" else zero_failure_sample_size(self.limit, level)


class SelectiveRisk(Risk):
    name, only_decided = "risk", True
    population, failure = "the decisions", "are wrong"
    limit_name, heading = "limit on risk", "Wrong, of decided"


class MissRate(Risk):
    name, per_action = "miss", True
    population = "the candidates whose {action} is {value}"
    limit_name, heading = "limit on misses", "Missed {value}"

    def among(self, cases: Cases) -> Booleans:
        return np.asarray(cases.actual == self.action)


class Precision(Risk):
    name, per_action, only_decided = "precision", True, True
    population, failure = "the decisions that {action} is {value}", "are wrong"
    limit_name, heading = "limit on wrong calls", "Wrong, of called {value}"

    @staticmethod
    def as_asked(rate: float) -> float:
        return float(1 - Decimal(repr(rate)))

    def among(self, cases: Cases) -> Booleans:
        return np.asarray(cases.predicted == self.action)


class FalseRate(Risk):
    name, test = "false_rate", "mean"
    population = "all candidates"
    limit_name, heading = "operating limit on false decisions", "Wrong, of all (operating limit)"


RISKS: dict[str, type[Risk]] = {kind.name: kind for kind in (SelectiveRisk, MissRate, Precision, FalseRate)}
"""In the order in which a guarantee states them."""


@dataclass(frozen=True)
class RiskTargets:
    """The risks to be limited. Those with a binomial test hold together, at this confidence."""

    risks: tuple[Risk, ...] = ()
    confidence: float = 0.95

    def __bool__(self) -> bool:
        return bool(self.risks)

    @property
    def level(self) -> float:
        return 1 - self.confidence

    def share(self, share: float) -> "RiskTargets":
        """The same limits, with this share of the significance level."""
        return self if share == 1 else replace(self, confidence=1 - share * self.level)
