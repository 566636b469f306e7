"""The newer models' lead at equal compute on one benchmark, before and after."""

from dataclasses import dataclass

import numpy as np

from suffice._base._errors import InputError
from suffice._base._format import quoted
from suffice.stats._arrays import Floats, Integers
from suffice.stats._means import Estimate
from suffice.validity._adjust.hinge import Hinge, fit_hinge, freedom_of_theta
from suffice.validity._adjust.jackknife import jackknifed
from suffice.validity._adjust.result import Status

_FEWEST_MODELS = 6


@dataclass(frozen=True)
class Measured:
    fits: list[Hinge]
    estimates: dict[str, Estimate]
    """`before`; and with tuned scores `after` and `change`."""
    past_half: Estimate | None
    """The lead after, less half the lead before."""

    def status(self, confidence: float) -> Status:
        if self.past_half is None:
            return "no-after"
        before, change = (self.estimates[name].interval(confidence) for name in ("before", "change"))
        half = self.past_half.interval(confidence)
        if np.isnan(before[0]):
            return "not-estimable"
        if before[0] <= 0:
            # The paired change can be clear where the lead itself is not.
            return "shrinks" if self.estimates["before"].value > 0 > change[1] else "no-lead-shown"
        if half[1] < 0:
            return "explained"
        if half[0] > 0:
            return "persists"
        return "shrinks" if change[1] < 0 else "unsettled"


def measure_lead(name: str, x: Floats, newer: Floats, gains: Floats, families: Integers) -> Measured:
    """`gains` is stages by models: the scores above chance."""
    if len(x) < _FEWEST_MODELS or newer.sum() in (0, len(x)):
        raise InputError(
            f"On {quoted(name)}, {len(x)} models have every value, and {newer.sum():.0f} of them are newer. The fit "
            f"needs {_FEWEST_MODELS}, of both kinds. Check --newer and the empty cells."
        )
    if np.ptp(x[newer == 0]) == 0 == np.ptp(x[newer == 1]) and np.ptp(x) > 0:
        raise InputError(
            "Compute differs only between newer and older models, so the two cannot be told apart. Add models."
        )
    families = np.unique(families, return_inverse=True)[1]
    fits = [fit_hinge(x, newer, gain) for gain in gains]
    thetas = np.array([fit.theta for fit in fits])
    others = (families != family for family in range(families.max() + 1))
    refitted = np.array([[fit_hinge(x[own], newer[own], gain[own]).theta for gain in gains] for own in others])
    df = min(freedom_of_theta(x, newer, fit, families) for fit in fits)

    def contrast(*weights: float) -> Estimate:
        return jackknifed(float(thetas @ weights), refitted @ weights, df)

    if len(gains) == 1:
        return Measured(fits, {"before": contrast(1)}, None)
    estimates = {"before": contrast(1, 0), "after": contrast(0, 1), "change": contrast(-1, 1)}
    return Measured(fits, estimates, contrast(-0.5, 1))
