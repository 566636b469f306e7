"""What to measure next: more rounds of learning, the draw, or the doubtful end of the pool."""

import hashlib
import math

import numpy as np
from numpy.typing import ArrayLike

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import percent
from suffice.completeness._campaign.state import FAILED, UNMEASURED, Campaign, Draw, Event, Rules
from suffice.stats._arrays import Floats, Integers
from suffice.stats._spot_checks import pointwise_bounds

_RATES = (0.2, 0.3, 0.4)
_CHECKS_PER_ALLOWANCE = 20
_RANDOM_ROWS = 100
_SCORED_ROUNDS = 3
_MOST_ATTEMPTS = 3
_USABLE = 0.6
"""The share of its allowance that a prefix can use, and still be likely to pass."""
_MOST_PESSIMISM = 4
"""Another attempt measures only rows that would need a result anyway, so the model gets the benefit of the doubt."""


def default_batch(rows: int) -> int:
    return max(1, rows // 50, min(_RANDOM_ROWS, rows // 20))


def advance(campaign: Campaign) -> None:
    """Ask for more rows, unless some are awaited or the campaign is over."""
    while not campaign.certified and not len(campaign.outstanding):
        if not (event := _check(campaign, campaign.draw) if campaign.draw else _learn(campaign)):
            return
        campaign.apply(event)


def _check(campaign: Campaign, draw: Draw) -> Event | None:
    # Failed checks count as bad, and to repeat them is far cheaper than to outweigh them.
    drawn = draw.order[draw.marked]
    failed = drawn[campaign.codes[drawn] == FAILED]
    last = next(event for event in reversed(campaign.events) if event.kind in ("freeze", "retry"))
    if len(failed) and last.kind != "retry":
        return Event("retry", arrays={"rows": failed})
    if campaign.rules.hit is None:
        # The draw's results show the model where it was wrong. That is no cure for assays that fail.
        is_curable = len(failed) <= _USABLE * campaign.rules.limit * len(drawn)
        return _learn(campaign) if is_curable and draw.attempt < _MOST_ATTEMPTS else None
    rest = draw.order[campaign.cut.width :]
    rest = rest[campaign.codes[rest] == UNMEASURED][-campaign.rules.batch :]
    return Event("ask", arrays={"rows": rest}) if len(rest) else None


def _learn(campaign: Campaign) -> Event | None:
    rules, total, attempt = campaign.rules, len(campaign.codes), len(campaign.draws) + 1
    rng = np.random.default_rng([rules.seed, len(campaign.events)])
    pool = rng.permutation(np.flatnonzero(campaign.codes == UNMEASURED))
    if not len(pool):
        return None
    done = sum(event.kind == "ask" for event in campaign.events)
    must_stop = (
        (rules.rounds is not None and done >= rules.rounds)
        or (done > _SCORED_ROUNDS and np.sum(campaign.asked) >= len(pool))
        or (rules.hit is None and not _risk_rate(rules, len(pool) - rules.batch, attempt))
    )
    has_contrast = len(campaign.actions) > 1 and (rules.hit is None or campaign.hit_code < len(campaign.actions))
    if not has_contrast and (not must_stop or not campaign.actions or rules.hit is not None):
        if must_stop:
            return None
        return Event("ask", arrays={"rows": pool[: rules.batch]})

    from suffice.completeness._campaign.learner import assess

    labels, doubts = assess(campaign, pool, rng)
    safest_first = np.argsort(doubts, kind="stable")
    pool, labels, doubts = pool[safest_first], labels[safest_first], doubts[safest_first]
    factor, is_calibrated = _calibration(campaign)
    expected = factor * np.cumsum(doubts)
    rate = expected[-1] / (len(pool) if rules.hit is None else max(campaign.hits + expected[-1], 1))
    forecast = {"rate": min(1.0, float(rate)), "cost": total - _expected_decided(campaign, expected)}
    if campaign.draw and not _expected_decided(campaign, expected / _MOST_PESSIMISM):
        return None
    enough = rules.limit * (2 if rules.hit is not None else 1 if attempt == 1 else _USABLE)
    if not must_stop and not (is_calibrated and rate <= enough):
        chosen = {"rows": pool, "labels": labels, "doubts": doubts}
        return Event("ask", {"forecast": forecast}, {name: part[-rules.batch :] for name, part in chosen.items()})
    size = _pool_size(rules, expected, attempt) if is_calibrated and rules.hit is None else len(pool)
    return _freeze(campaign, pool[:size], labels[:size], forecast)


def _calibration(campaign: Campaign) -> tuple[float, bool]:
    """Bad rows found over bad rows expected in the last rounds, and whether there were enough of those."""
    since = max((place for place, event in enumerate(campaign.events) if event.kind == "freeze"), default=0)
    scored = [event.arrays for event in campaign.events[since:] if "doubts" in event.arrays][-_SCORED_ROUNDS:]
    found = expected = 2.0
    for batch in scored:
        codes = campaign.codes[batch["rows"]]
        found += campaign.is_bad(codes, batch["labels"], len(campaign.actions)).sum()
        expected += batch["doubts"][codes >= 0].sum()
    return found / expected, len(scored) == _SCORED_ROUNDS


def _widest(expected: Floats, allowed: ArrayLike) -> int:
    return int(np.flatnonzero(np.less_equal(expected, allowed)).max(initial=-1)) + 1


def _expected_decided(campaign: Campaign, expected: Floats) -> int:
    """Roughly: a check passes where about half of the allowance is used."""
    rules = campaign.rules
    if rules.hit is None:
        width = _widest(expected, _USABLE * rules.limit * np.arange(1, len(expected) + 1))
        return int(width * (1 - (_risk_rate(rules, width, len(campaign.draws) + 1) or 1)))
    allowance = rules.limit * (campaign.hits + float(expected[-1]))
    rate = _miss_rate(rules, allowance)
    return int(_widest(expected, 0.7 * allowance) * (1 - rate)) if _least_bound(rules, rate) <= allowance else 0


def _pool_size(rules: Rules, expected: Floats, attempt: int) -> int:
    """No cut under half of the pool can pass, so where a minority seems safe, the pool is made smaller."""
    allowed = rules.limit * np.arange(1, len(expected) + 1)
    smaller = _widest(expected, 1.5 * allowed)
    is_minority = _widest(expected, _USABLE * allowed) < len(expected) / 2
    return smaller if is_minority and _risk_rate(rules, smaller // 2, attempt) else len(expected)


def _freeze(campaign: Campaign, order: Integers, labels: Integers, forecast: dict[str, float]) -> Event | None:
    rules, attempt = campaign.rules, len(campaign.draws) + 1
    rate = _risk_rate(rules, len(order), attempt) if rules.hit is None else _miss_rate(rules, campaign.may_miss)
    if rate is None:
        return None
    # The key depends on all that was frozen, so no choice before the freeze can know the draw.
    frozen = f"{rules.seed} {rules.digest}".encode() + order.tobytes() + labels.tobytes()
    key = int.from_bytes(hashlib.sha256(frozen).digest()[:8])
    body = {"rate": rate, "key": key, "actions": len(campaign.actions), "forecast": forecast}
    return Event("freeze", body, {"order": order, "labels": labels})


def _risk_rate(rules: Rules, pool: int, attempt: int = 1) -> float | None:
    """The lowest rate of checks that can bear an error in the draw, or else the lowest that can pass at all."""
    if pool <= 0:
        return None
    # A later attempt has less of the probability of failure to spend, and so needs more checks.
    usual = min(_RATES[0], _CHECKS_PER_ALLOWANCE / (rules.limit * pool)) * (1 + (attempt - 1) / 2)
    tries = ((rate, least) for least in (2, 1) for rate in (usual, *_RATES) if rate >= usual)
    # One at a time, since for a large pool the bounds at a high rate take seconds.
    return next((rate for rate, least in tries if len(rules.risk_bounds(pool, rate, attempt)) >= least), None)


def _miss_rate(rules: Rules, allowance: float) -> float:
    rates = (min(_RATES[0], _CHECKS_PER_ALLOWANCE / max(allowance, 1)), *_RATES)
    return next((rate for rate in rates if _least_bound(rules, rate) <= allowance), _RATES[-1])


def _least_bound(rules: Rules, rate: float) -> float:
    return float(pointwise_bounds(0, rate, rules.alpha(1)))


def check_goal(campaign: Campaign) -> list[Finding]:
    """Refuse a goal that even a flawless draw could not meet."""
    rules, unmeasured = campaign.rules, int(np.sum(campaign.codes == UNMEASURED))
    if not unmeasured:
        raise InputError("Every row of the library has a result already. To try a campaign on it, use `simulate`.")
    if rules.rounds == 0 and len(campaign.actions) < 2:
        raise InputError("--rounds 0 needs results with at least two actions, in the library or in --labelled.")
    least = _least_bound(rules, _RATES[-1])
    if rules.hit is None:
        pool = unmeasured - (0 if rules.rounds == 0 else rules.batch)
        if _risk_rate(rules, pool):
            return []
        flag, nearest = "--risk ", least / ((1 - _RATES[-1]) * pool) if pool > 0 else math.inf
    else:
        needed, most = math.ceil(least * (1 - rules.limit) / rules.limit), campaign.hits + unmeasured // 2
        if needed <= most:
            message = f"This goal saves measurements only if the library holds more than about {needed:,} hits."
            return [Finding("hits-needed", message, details={"hits": needed})] if campaign.hits < needed else []
        flag, nearest = f"--miss {rules.hit}=", least / (least + most)
    remedy = "Measure them all, or give a smaller --batch."
    if nearest < 0.5:
        step = 10.0 ** (math.floor(math.log10(nearest)) - 1)
        remedy = f"The nearest goal that can be met is {flag}{(math.floor(nearest / step) + 1) * step:.2g}."
    raise InputError(
        f"A library with {unmeasured:,} unmeasured rows is too small to show a limit of {percent(rules.limit)}, even "
        f"if every check is right. {remedy}"
    )
