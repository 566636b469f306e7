"""Proofs that a search has found the worst case.

Each bounds a problem that is at least as permissive as the real one, so a proof may be missed but is never false.
The solver is limited in nodes, not in time, so that results repeat.
"""

import math
from fractions import Fraction

import numpy as np

from suffice.tables._results.shapes import Floats

_NODES = 300
_MOST_PLANES = 45
_MOST_EFFECTS = 1500
_FINEST_UNIT = 1000
_SLACK = 1e-6


def most_reversals(planes: Floats, found: int) -> bool:
    """Whether no shares p put more than `found` of `planes @ p` below zero."""
    pairs, tasks = planes.shape
    if found == pairs:
        return True
    if tasks == 2:
        cuts = np.unique(np.concatenate([[0, 1], planes[:, 1] / (planes[:, 1] - planes[:, 0])]))
        at = ((cuts[1:] + cuts[:-1]) / 2)[np.diff(cuts) > 1e-12]
        rising = planes[:, 0] > 0
        up, down = (np.sort(side[:, 1] / (side[:, 1] - side[:, 0])) for side in (planes[rising], planes[~rising]))
        return bool((len(up) - np.searchsorted(up, at) + np.searchsorted(down, at)).max() <= found)
    if pairs > _MOST_PLANES:
        return False
    # Each pair has a switch, and can be on only where its plane is at most zero.
    rows = np.block([[planes / planes.max(axis=1, keepdims=True), np.eye(pairs)], [np.ones(tasks), np.zeros(pairs)]])
    is_switch = np.repeat([0.0, 1.0], [tasks, pairs])
    floor = _lower_bound(-is_switch, is_switch, rows, np.append(np.full(pairs, -np.inf), 1), np.ones(pairs + 1))
    return -floor < found + 0.99


def least_agreement(leads: Floats, effects: Floats, found: float, untied: int) -> bool:
    """Whether no choice of rows of `effects`, added to `leads`, has a tau-b with `leads` below `found`.

    With S for agreeing less disagreeing pairs and P for untied ones, that is S >= r * sqrt(P) for a fixed r. A
    tangent or a chord of the square root makes this linear.
    """
    if found <= -1 + 1e-12:
        return True
    models, pairs = effects.shape
    signs = np.sign(leads) * (np.abs(leads) > 1e-9)
    low, high = leads + np.minimum(effects, 0).sum(axis=0), leads + np.maximum(effects, 0).sum(axis=0)
    is_open = (low <= _SLACK) & (high >= -_SLACK)
    if is_open.sum() * models > _MOST_EFFECTS:
        return False
    r = found * math.sqrt(np.count_nonzero(signs))
    slope, needed = (r / math.sqrt(pairs), 0.0) if r < 0 else (r / (2 * math.sqrt(untied)), r * math.sqrt(untied) / 2)
    needed -= float((signs * np.sign(leads) - slope)[~is_open].sum())
    if not is_open.any():
        return needed <= _SLACK
    leads, effects, signs, low, high = (part[..., is_open] for part in (leads, effects, signs, low, high))
    # Each pair has a switch for 'ahead' and one for 'behind'. With neither on, it is tied.
    unit, eye = _unit(np.append(effects, leads)), np.eye(len(leads))
    rows = np.block(
        [
            [effects.T, -unit * eye, -np.diag(low)],
            [-effects.T, np.diag(high), -unit * eye],
            [np.zeros_like(effects.T), -eye, -eye],
        ]
    )
    lower = np.concatenate([-leads, leads, -np.ones(len(leads))]) - _SLACK
    costs = np.concatenate([np.zeros(models), signs - slope, -signs - slope])
    return _lower_bound(costs, np.ones(len(costs)), rows, lower, np.full(len(lower), np.inf)) >= needed - 1e-5


def _unit(values: Floats) -> float:
    """A number of which all values are whole multiples, or 0."""
    steps = math.lcm(*(Fraction(value).limit_denominator(_FINEST_UNIT).denominator for value in np.unique(values)))
    fits = steps <= _FINEST_UNIT and np.allclose(values * steps, np.round(values * steps), rtol=0, atol=1e-9)
    return 1 / steps if fits else 0.0


def _lower_bound(costs: Floats, is_whole: Floats, rows: Floats, lower: Floats, upper: Floats) -> float:
    from scipy.optimize import Bounds, LinearConstraint, milp

    solved = milp(
        costs,
        integrality=is_whole,
        bounds=Bounds(0, 1),
        constraints=LinearConstraint(rows, lower, upper),
        options={"node_limit": _NODES, "mip_rel_gap": 0, "presolve": False},
    )
    bound = solved.get("mip_dual_bound")
    return float(bound) if bound is not None and math.isfinite(bound) and solved.x is not None else -math.inf
