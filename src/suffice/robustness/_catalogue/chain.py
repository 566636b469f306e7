"""Several perturbations, one after another."""

from collections.abc import Sequence

import numpy as np

from suffice._base._format import join_names
from suffice.robustness._catalogue.base import Applied, Perturbation
from suffice.robustness._catalogue.columns import ROWS_CHANGED, rows_changed
from suffice.robustness._sample import Sample

Link = tuple[Perturbation, float | None]
"""A part, and the severity that it is fixed at."""


def chained(name: str, links: Sequence[Link], severities: tuple[float, ...] | None) -> Perturbation:
    """Given `severities`, each part that is not fixed runs at them. Otherwise step i runs each part's i-th."""
    free = [part for part, fixed in links if fixed is None]
    if severities and free:
        plan = {value: [value if fixed is None else fixed for _, fixed in links] for value in severities}
        meaning = f"severity of {join_names([part.name for part in free])}"
    else:
        steps = max((len(part.severities) for part in free), default=1)
        plan = {
            step + 1.0: [
                part.severities[min(step, len(part.severities) - 1)] if fixed is None else fixed
                for part, fixed in links
            ]
            for step in range(steps)
        }
        told = (f"{step:g} is {' + '.join(f'{value:g}' for value in values)}" for step, values in plan.items())
        meaning = f"step, with the parts' severities: {'; '.join(told)}"

    def apply(sample: Sample, severity: float, rng: np.random.Generator) -> Applied:
        after = sample
        # A generator each, so that what one part draws does not move the next.
        for (part, _), value, seed in zip(links, plan[severity], rng.integers(2**63, size=len(links)), strict=True):
            after = part.apply(after, value, np.random.default_rng(seed)).sample
        return Applied(after, rows_changed(after, sample))

    def lacks(sample: Sample) -> str | None:
        return next(filter(None, (part.lacks(sample) for part, _ in links)), None)

    families = {part.family for part, _ in links}
    family = families.pop() if len(families) == 1 else "own"
    return Perturbation(name, family, meaning, tuple(plan), apply, lacks, max(plan), ROWS_CHANGED)
