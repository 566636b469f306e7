"""What the user asked of `complete`."""

from dataclasses import dataclass

from suffice.completeness._prices import Prices
from suffice.stats._risk_control import RiskTargets

NO_PLAN = "There is no plan to save without prices. Give --acquire-cost and --error-cost."


@dataclass(frozen=True)
class CompleteOptions:
    policy: str | None
    goal: float
    prices: Prices | None
    limits: RiskTargets
    splits: int
    calibration_share: float
    max_probes: int
    min_support: int | None
    bins: int | None
    seed: int
