"""What could make the figures of `adjust` mislead."""

from collections.abc import Iterator, Sequence

import numpy as np

from suffice._base._findings import Finding
from suffice._base._format import pluralize
from suffice.stats._arrays import Floats


def of_fit(name: str, x: Floats, newer: Floats, scores: Floats, chance: float) -> Iterator[Finding]:
    """`scores` is stages by models, with higher better."""
    old, new = x[newer == 0], x[newer == 1]
    cautions = {
        "compute-differs": (
            np.mean((new < old.min()) | (new > old.max())) > 0.5,
            "Most newer models lie outside the older ones' range of compute, so the lead rests on the curve's shape.",
        ),
        "compute-narrow": (
            np.ptp(x) < 0.3,
            "Compute varies less than twofold. If the column holds logarithms, give the compute itself.",
        ),
        "chance-doubtful": (
            np.median(scores[-1]) < chance or (0 < chance < 1 and np.median(scores) > 1),
            "--chance is above most scores, or in another unit. Give it in the unit of the scores.",
        ),
        "ceiling": (
            len(scores) > 1 and scores.max() <= 1 and np.median(scores[-1]) > 0.95,
            "Most tuned scores are over 0.95, where any lead shrinks for lack of room. Use a harder benchmark.",
        ),
    }
    for code, (applies, message) in cautions.items():
        if applies:
            yield Finding(code, message, "warning", examples=(name,))


def of_directions(names: Sequence[str], taus: Floats) -> Iterator[Finding]:
    others = np.where(np.eye(len(names), dtype=bool), np.nan, taus)
    means = np.nansum(others, axis=1) / np.maximum((~np.isnan(others)).sum(axis=1), 1)
    if against := [name for name, mean in zip(names, means, strict=True) if mean < -0.2]:
        message = f"The ranking on {pluralize(len(against), 'benchmark')} opposes the rest. If lower is better, give --losses."
        yield Finding("opposite-direction", message, "warning", examples=tuple(against[:5]))
    if level := [name for name, own in zip(names, others, strict=True) if np.isnan(own).all()]:
        message = f"The agreement leaves out {pluralize(len(level), 'benchmark')} with too few distinct scores."
        yield Finding("no-ranking", message, "warning", examples=tuple(level[:5]))
