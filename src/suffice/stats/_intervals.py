"""Critical values, and the intervals that need nothing more. All are two-sided."""

import math

from scipy import special


def normal_critical_value(confidence: float) -> float:
    return float(-special.ndtri((1 - confidence) / 2))


def t_critical_value(confidence: float, df: float) -> float:
    return float(-special.stdtrit(df, (1 - confidence) / 2))


def t_interval(value: float, stderr: float, df: float, confidence: float) -> tuple[float, float]:
    half_width = t_critical_value(confidence, df) * stderr
    return value - half_width, value + half_width


def wilson(successes: float, trials: float, confidence: float) -> tuple[float, float]:
    """Wilson's interval for a rate. Without trials it is everything."""
    return wilson_at(successes / trials, trials, normal_critical_value(confidence)) if trials else (0.0, 1.0)


def wilson_at(share: float, trials: float, critical_value: float) -> tuple[float, float]:
    added = critical_value**2 / trials
    half = math.sqrt(max(0.0, added * share * (1 - share) + added**2 / 4))
    low, high = ((share + added / 2 + sign * half) / (1 + added) for sign in (-1, 1))
    return (0.0 if share <= 0 else low), (1.0 if share >= 1 else high)
