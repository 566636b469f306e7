"""What `replay` returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar

import polars as pl

from suffice._core._figures import Estimated, Exact
from suffice._core._result import Result
from suffice.completeness._resolution import Resolution


@dataclass(frozen=True, slots=True, kw_only=True)
class PolicyOutcome:
    """Means over splits, on held-out rows. Each `_sd` is the spread between splits, None with only one."""

    decided_fraction: Estimated[float]
    decided_fraction_sd: Estimated[float | None]
    false_rate: Estimated[float]
    false_rate_sd: Estimated[float | None]
    error_among_decided: Estimated[float | None]
    """Over the splits in which anything is decided."""
    error_among_decided_sd: Estimated[float | None]
    false_rate_if_random: Estimated[float]
    """If as many candidates, picked at random, were measured, and the rest decided by majority or by its own score."""
    false_rate_if_random_sd: Estimated[float | None]
    miss_rates: Estimated[Mapping[str, float | None]]
    """For each action with a --miss limit, the share of its candidates that is wrongly decided."""
    precisions: Estimated[Mapping[str, float | None]]
    """For each action with a --precision limit, the share of the candidates given it that need it."""
    break_even: Estimated[float | None]
    """False decisions avoided for each acquisition, against deciding everything in that way."""
    cost: Estimated[float | None]
    cost_sd: Estimated[float | None]
    deciding_splits: Estimated[float]
    """The share of splits in which the policy decides anything."""


@dataclass(frozen=True, slots=True)
class ModelReplay:
    model: Exact[str]
    benchmark_error: Estimated[float | None]
    """On the calibration rows, averaged over splits."""
    policies: Mapping[str, PolicyOutcome]


@dataclass(frozen=True, slots=True)
class Selection:
    """A way to choose the model in each split, from the calibration rows alone."""

    chosen: Estimated[Mapping[str, int]]
    policies: Mapping[str, PolicyOutcome]


@dataclass(frozen=True, kw_only=True, repr=False)
class ReplayResult(Result):
    """How each policy does on rows that it has not seen. With `each`, `policies` is the mean over models."""

    kind: ClassVar[str] = "replay"
    _aggregates = ("policies", "models", "selection", "resolution", "miss_rates", "precisions")

    splits: Exact[int]
    resolution: Resolution | None
    policies: Mapping[str, PolicyOutcome]
    groups: Mapping[str, Mapping[str, PolicyOutcome]] = field(default_factory=dict)
    """With `by`: the policies on the held-out rows of each group."""
    cheapest: Estimated[str | None] = None
    """The policy of lowest mean cost, or 'acquire-all'."""
    models: tuple[ModelReplay, ...] = ()
    selection: Mapping[str, Selection]
    """With `each`: `by_certification`, and with `truth` also `by_error`."""

    _rival: str | None = field(default=None, repr=False, compare=False)
    """Where precision is the only limit: the action that the guaranteed policy's baseline gives every candidate."""

    @property
    def table(self) -> pl.DataFrame:
        """The counts of each split, model and policy."""
        return self._table("splits")

    def _next_steps(self) -> list[str]:
        if "guaranteed" in self.policies:
            return []
        return ["Add --risk, --false-rate, --miss or --precision to replay a rule with a guarantee."]
