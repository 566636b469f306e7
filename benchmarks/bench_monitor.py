"""How soon `monitor`'s two tests catch a rise from 1% to 5% late in a life, and how often the second is wrong."""

import math

import numpy as np
from measure import Row

from suffice.stats._confidence_sequences import log_evidence, log_recent_evidence

LIVES, AFTER, RATE = 400, 3000, 0.05
TESTS = (log_evidence, math.log(20)), (log_recent_evidence, math.log(10_000 / RATE))


def delays(limit, before, rng):
    """For each test, the checks that catch 90% of the rises. Lives with an earlier alarm are left out."""
    lives = rng.random((LIVES, before + AFTER)) < np.repeat([0.01, 0.05], [before, AFTER])
    for test, needed in TESTS:
        first = np.array([np.append(test(life, limit) >= needed, True).argmax() + 1 for life in lives])
        yield np.quantile(first[first > before] - before, 0.9)


def rows(scratch):
    rng = np.random.default_rng(0)
    for limit, before in ((0.01, 20_000), (0.02, 0), (0.02, 20_000), (0.02, 100_000)):
        lifetime, recent = delays(limit, before, rng)
        what = f"`monitor --false-alarms`, limit {limit:.0%}, after {before:,} checks: {recent:,.0f} checks"
        yield Row(
            what,
            f"the lifetime test: {lifetime:,.0f}",
            recent / lifetime,
            "under 1 when late",
            recent < lifetime or not before,
            detail=True,
        )
    test, needed = TESTS[1]
    share = np.mean([test(rng.random(10_000) < 0.01, 0.01).max() >= needed for _ in range(2000)])
    yield Row(
        f"`monitor`, false alarms in 10,000 checks at the limit: {share:.1%}",
        "the stated rate",
        share / RATE,
        "at most 1",
        share <= RATE,
    )
