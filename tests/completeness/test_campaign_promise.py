"""Libraries built against the promise. A fixed score stands in for the learner, on which validity does not rest."""

import numpy as np
import polars as pl
import pytest

from suffice.completeness._campaign import learner
from suffice.completeness._campaign.policy import advance
from suffice.completeness._campaign.state import FAILED, Campaign, Event, Library, Rules

ROWS, RUNS = 4000, 120
PLACES = np.arange(ROWS)
LIBRARY = Library(pl.DataFrame(), pl.Series(PLACES).cast(pl.String), pl.DataFrame())


def evenly(rate):
    return np.diff(np.floor(rate * np.arange(ROWS + 1))) > 0


def outcomes(monkeypatch, bad, *, hit=None, limit=0.01, fails=(0, 0), answers=1.0, unasked=0):
    """The shares of campaigns that break the promise and that decide rows. Row 0 seems safest, and all are called 0."""
    monkeypatch.setattr(learner, "assess", lambda _, rows, __: (np.zeros(len(rows), int), rows / ROWS / 50))
    broken = deciding = 0
    for seed in range(RUNS):
        rng = np.random.default_rng(seed)
        fixed = {"id": (), "inputs": (), "action": "y", "na": (), "digest": "", "confidence": 0.95, "batch": 200}
        campaign = Campaign(Rules(limit=limit, hit=hit, rounds=2 if hit else 0, seed=seed, **fixed), LIBRARY, None)
        campaign.apply(Event("elsewhere", {"new_actions": [0, 1]}, {"codes": np.array([0, 1])}))
        advance(campaign)
        is_broken = False
        while len(rows := campaign.outstanding):
            stops = campaign.draw is not None and answers < 1
            if stops:  # The user holds back the bad news.
                rows = rows[np.argsort(bad[rows], kind="stable")][: int(answers * len(rows))]
            rows = np.union1d(rows, rng.choice(np.flatnonzero(~bad), unasked))
            codes = np.where(rng.random(len(rows)) < np.take(fails, bad[rows]), FAILED, bad[rows])
            campaign.apply(Event("results", arrays={"rows": rows, "codes": codes}))
            advance(campaign)
            decided = campaign.decisions >= 0
            is_broken |= np.sum(decided & bad) > limit * np.sum(bad if hit else decided)  # At any look.
            if stops:
                break
        broken, deciding = broken + is_broken, deciding + (campaign.cut.decided > 0)
    return broken / RUNS, deciding / RUNS


CASES = {
    "errors just under the limit": (evenly(0.009), {}),
    "errors just over the limit": (evenly(0.011), {}),
    "errors among the safest rows": (PLACES < 42, {}),
    "copies": (PLACES % 900 < 10, {}),
    "bad rows fail": (evenly(0.011), {"fails": (0, 0.8)}),
    "stopping early": (evenly(0.011), {"answers": 0.995}),
    "right rows measured unasked": (evenly(0.009), {"unasked": 600}),
    "hits among the safest rows": ((PLACES < 46) | (PLACES >= 3600), {"hit": 1, "limit": 0.1}),
    "hits everywhere": (evenly(0.02) | (PLACES >= 3600), {"hit": 1, "limit": 0.1}),
    "hits fail": ((PLACES < 46) | (PLACES >= 3600), {"hit": 1, "limit": 0.1, "fails": (0, 0.1)}),
}


@pytest.mark.parametrize("case", CASES)
def test_the_promise_is_broken_in_at_most_a_twentieth_of_campaigns(monkeypatch, case):
    bad, options = CASES[case]
    broken, _ = outcomes(monkeypatch, bad, **options)
    assert broken <= 0.05 + 2 * np.sqrt(0.05 * 0.95 / RUNS)


def test_a_clean_library_is_certified(monkeypatch):
    broken, deciding = outcomes(monkeypatch, evenly(0.001))
    assert broken == 0
    assert deciding > 0.95
