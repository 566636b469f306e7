"""What to measure next: more rounds of learning, the draw, or the doubtful end of the pool."""

import hashlib
import math

import numpy as np

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import percent
from suffice.completeness._campaign.state import UNMEASURED, Campaign, Event, Rules
from suffice.stats._arrays import Floats, Integers
from suffice.stats._spot_checks import pointwise_bounds

_RATES = (0.2, 0.3, 0.4)
_CHECKS_PER_ALLOWANCE = 20
_RANDOM_ROWS = 100
_SCORED_ROUNDS = 3


def default_batch(rows: int) -> int:
    return max(1, rows // 50, min(_RANDOM_ROWS, rows // 20))


def advance(campaign: Campaign) -> None:
    """Ask for more rows, unless some are awaited or the campaign is over."""
    while not campaign.certified and not len(campaign.outstanding):
        if not (event := _check(campaign) if campaign.draw else _learn(campaign)):
            return
        campaign.apply(event)


def _check(campaign: Campaign) -> Event | None:
    if rate := campaign.top_up_rate:
        return Event("top-up", {"rate": rate})
    if campaign.rules.hit is None or campaign.draw is None:
        return None
    rest = campaign.draw.order[campaign.cut.width :]
    rest = rest[campaign.codes[rest] == UNMEASURED][-campaign.rules.batch :]
    return Event("ask", arrays={"rows": rest}) if len(rest) else None


def _learn(campaign: Campaign) -> Event | None:
    rules, total = campaign.rules, len(campaign.codes)
    rng = np.random.default_rng([rules.seed, len(campaign.events)])
    pool = rng.permutation(np.flatnonzero(campaign.codes == UNMEASURED))
    if not len(pool):
        return None
    done = sum(event.kind == "ask" for event in campaign.events)
    must_stop = (
        (rules.rounds is not None and done >= rules.rounds)
        or (done > _SCORED_ROUNDS and np.sum(campaign.asked) >= len(pool))
        or (rules.hit is None and not _risk_rate(rules, len(pool) - rules.batch))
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
    if not must_stop and not (is_calibrated and rate <= rules.limit * (1 if rules.hit is None else 2)):
        chosen = {"rows": pool, "labels": labels, "doubts": doubts}
        return Event("ask", {"forecast": forecast}, {name: part[-rules.batch :] for name, part in chosen.items()})
    size = _pool_size(rules, expected) if is_calibrated and rules.hit is None else len(pool)
    return _freeze(campaign, pool[:size], labels[:size], forecast)


def _calibration(campaign: Campaign) -> tuple[float, bool]:
    """Bad rows found over bad rows expected in the last rounds, and whether there were enough of those."""
    scored = [event.arrays for event in campaign.events if "doubts" in event.arrays][-_SCORED_ROUNDS:]
    found = expected = 2.0
    for batch in scored:
        codes = campaign.codes[batch["rows"]]
        found += campaign.is_bad(codes, batch["labels"], len(campaign.actions)).sum()
        expected += batch["doubts"][codes >= 0].sum()
    return found / expected, len(scored) == _SCORED_ROUNDS


def _widest(expected: Floats, allowed: Floats | float) -> int:
    return int(np.flatnonzero(expected <= allowed).max(initial=-1)) + 1


def _expected_decided(campaign: Campaign, expected: Floats) -> int:
    """Roughly: a check passes where about half of the allowance is used."""
    rules = campaign.rules
    if rules.hit is None:
        width = _widest(expected, 0.6 * rules.limit * np.arange(1, len(expected) + 1))
        return int(width * (1 - (_risk_rate(rules, width) or 1)))
    allowance = rules.limit * (campaign.hits + float(expected[-1]))
    rate = _miss_rate(rules, allowance)
    return int(_widest(expected, 0.7 * allowance) * (1 - rate)) if _least_bound(rules, rate) <= allowance else 0


def _pool_size(rules: Rules, expected: Floats) -> int:
    """No cut under half of the pool can pass, so where a minority seems safe, the pool is made smaller."""
    allowed = rules.limit * np.arange(1, len(expected) + 1)
    smaller = _widest(expected, 1.5 * allowed)
    is_minority = _widest(expected, 0.6 * allowed) < len(expected) / 2
    return smaller if is_minority and _risk_rate(rules, smaller // 2) else len(expected)


def _freeze(campaign: Campaign, order: Integers, labels: Integers, forecast: dict[str, float]) -> Event | None:
    rules = campaign.rules
    rate = _risk_rate(rules, len(order)) if rules.hit is None else _miss_rate(rules, campaign.may_miss)
    if rate is None:
        return None
    # The key depends on all that was frozen, so no choice before the freeze can know the draw.
    frozen = f"{rules.seed} {rules.digest}".encode() + order.tobytes() + labels.tobytes()
    key = int.from_bytes(hashlib.sha256(frozen).digest()[:8])
    body = {"rate": rate, "key": key, "actions": len(campaign.actions), "forecast": forecast}
    return Event("freeze", body, {"order": order, "labels": labels})


def _risk_rate(rules: Rules, pool: int) -> float | None:
    """The lowest rate of checks that can bear an error in the draw, or else the lowest that can pass at all."""
    if pool <= 0:
        return None
    rates = (min(_RATES[0], _CHECKS_PER_ALLOWANCE / (rules.limit * pool)), *_RATES)
    return next((rate for least in (2, 1) for rate in rates if len(rules.risk_bounds(pool, rate)) >= least), None)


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
