"""What every shape of results is reduced to before models are ranked."""

from collections.abc import Callable
from dataclasses import dataclass

from suffice.stats._arrays import Floats
from suffice.tables._results.shapes import Results

Limits = Callable[[float], tuple[Floats, Floats]]


@dataclass(frozen=True, kw_only=True)
class ModelComparison:
    """Pairs are in the order of `numpy.triu_indices`. NaN stands for what is not known."""

    results: Results
    method: str
    scores: Floats
    errors: Floats
    interval: Callable[[int, float], tuple[float, float]]
    """A model's interval at a confidence."""
    items: Floats
    differences: Floats
    p_values: Floats
    limits: Limits
    """The pairs' intervals at a two-sided level."""
    pair_items: Floats
    covariance: Floats | None = None
    """Only where the scores are close enough to normal to rely on it."""
    is_joint: bool = True
    """Whether the covariance also describes the pairs' tests."""
    failed: Floats | None = None
    best_case: Floats | None = None
    lower_is_better: bool = False
    is_share: bool = False
    is_comparable: bool = True
    paired: bool = True
    clusters: int | None = None
    step: float = 0.0
    tie_rate: float | None = None
