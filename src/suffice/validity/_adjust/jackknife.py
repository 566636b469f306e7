"""Standard errors from leaving out one family of models at a time."""

import math

import numpy as np

from suffice.stats._arrays import Floats
from suffice.stats._means import Estimate
from suffice.validity._adjust.result import Figure


def jackknifed(value: float, without_each: Floats, df: float) -> Estimate:
    """Without an interval if some family cannot be spared, or if none makes any difference."""
    groups = len(without_each)
    error = math.sqrt((groups - 1) / groups * np.sum((without_each - value) ** 2)) if groups > 2 else math.nan
    return Estimate(float(value), error if error > 1e-12 else math.nan, df)


def figure(estimate: Estimate, confidence: float, most: float = math.inf) -> Figure:
    value, low, high = (
        None if math.isnan(own) else max(-most, min(own, most))
        for own in (estimate.value, *estimate.interval(confidence))
    )
    return Figure(value, low, high)
