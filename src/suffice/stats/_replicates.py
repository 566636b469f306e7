"""Whether rows are copies or repeated measurements of one another, beyond what independent draws would show."""

import math

import numpy as np
from scipy import special

from suffice.stats._arrays import Floats, Integers

_LEVEL = 1e-4
_MOST_COPIES = 10
_FEWEST_PATTERNS = 6
_NEIGHBOURS = 12
_CLOSE = 5.0
_PROBES = 600
_MOST_POINTS = 10_000
_THINNING = 5
_FAR_LAG = 50
_KNOTS = 40
_SHARE_THAT_MATTERS = 0.3


def copies_of_each(counts: Integers) -> int | None:
    """The number by which the counts of the distinct rows divide, if chance does not explain it.

    A Poisson count that is not 0 is a multiple of c with a chance of about 1 / c at most.
    """
    if len(counts) < _FEWEST_PATTERNS:
        return None
    sizes = np.arange(2, _MOST_COPIES + 1)
    multiples = np.array([np.count_nonzero(counts % size == 0) for size in sizes])
    is_shown = (special.bdtrc(multiples - 1, len(counts), 1 / sizes) < _LEVEL) & (multiples >= 0.8 * len(counts))
    return int(sizes[is_shown].max()) if is_shown.any() else None


def labels_agree_within(groups: Integers, labels: Integers, rng: np.random.Generator) -> bool:
    """Whether two random rows of a group share their label more often than two rows of different groups."""
    order = rng.permutation(len(groups))
    order = order[np.argsort(groups[order], kind="stable")]
    starts = np.flatnonzero(np.diff(groups[order], prepend=-1))
    starts = starts[np.diff(starts, append=len(groups)) > 1]
    first, second = labels[order[starts]], labels[order[starts + 1]]
    if len(first) < 2:
        return False
    shares, other_shares = (np.bincount(side, minlength=labels.max() + 1) / len(side) for side in (first, second))
    chance = float(shares @ other_shares)
    # The variance of the agreement under permutation, as for Cohen's kappa.
    variance = (chance + chance**2 - float(shares * other_shares @ (shares + other_shares))) / (len(first) - 1)
    excess = float(np.mean(first == second)) - chance - 0.5 / len(first)
    return bool(variance > 0 and excess > max(0.1 * (1 - chance), -special.ndtri(_LEVEL) * math.sqrt(variance)))


def near_copy_share(points: Floats, labels: Integers, rng: np.random.Generator) -> float | None:
    """About what share of the rows have a near copy, if many do and they share its label. NaN is an empty cell.

    Both are needed: evidence also clumps by nature, and that does no harm while the labels are independent.
    """
    points = _dithered(points, rng)
    if share := _adjacent_share(points, labels, rng):
        return share
    # Thinning turns a large set of replicates into a small one, which the nearest neighbours can see past.
    for rows in (np.arange(len(points)), rng.permutation(len(points))[::_THINNING]):
        if len(rows) > _MOST_POINTS:  # A ball keeps replicates together, which a random sample would not.
            rows = rows[np.argpartition(np.square(points[rows]).sum(axis=1), _MOST_POINTS)[:_MOST_POINTS]]
        if len(rows) > 4 * _NEIGHBOURS and (share := _twinned_share(points[rows], labels[rows], rng)):
            return share
    return None


def _dithered(points: Floats, rng: np.random.Generator) -> Floats:
    """Each column spread over the step to which it was rounded, so that rounding makes no copies.

    It is then bent towards a normal law, since a skewed column clumps at every scale.
    """
    columns, places = [], (np.arange(_KNOTS) + 0.5) / _KNOTS
    for values in points.T:
        filled = values[np.isfinite(values)]
        if len(distinct := np.unique(filled)) > 1:
            step = max(float(np.diff(distinct).min()), 1e-12 * float(np.abs(distinct).max()))
            spread = np.nan_to_num(values, nan=np.median(filled)) + step * (rng.random(len(values)) - 0.5)
            knots, which = np.unique(np.quantile(filled, places), return_inverse=True)
            heights = special.ndtri(np.bincount(which, places) / np.bincount(which))
            columns.append(np.interp(spread, [distinct[0] - step, *knots, distinct[-1] + step], [-3, *heights, 3]))
    return np.column_stack(columns) if columns else rng.random((len(points), 1))


def _adjacent_share(points: Floats, labels: Integers, rng: np.random.Generator) -> float | None:
    """Replicates that are too noisy to be nearest neighbours still show if they stand on consecutive lines.

    Rows that are `_FAR_LAG` lines apart must look unrelated, which they do not in a sorted table.
    """
    if len(points) < 3 * _FAR_LAG:
        return None
    rows = rng.permutation(len(points) - _FAR_LAG)[:_MOST_POINTS]
    partners = rows + 1, rows + _FAR_LAG, rng.integers(len(points), size=len(rows))
    adjacent, far, random = (np.square(points[rows] - points[others]).sum(axis=1) for others in partners)
    close = np.quantile(random, 0.1)
    share = float(np.mean(adjacent < close)) - 0.1
    differs, differs_far = ((labels[rows] != labels[others])[adjacent < close].sum() for others in partners[:2])
    is_shown = share > _SHARE_THAT_MATTERS and np.mean(far < close) < 0.15
    return share if is_shown and differs < 0.1 * differs_far else None


def _twinned_share(points: Floats, labels: Integers, rng: np.random.Generator) -> float | None:
    """Among independent points, j * log(r[j + 1] / r[j]) is exponential for the distance r[j] to the j-th nearest.

    Its scale is the local dimension, which the outer neighbours give. A twin is far nearer than that scale allows.
    """
    from scipy.spatial.distance import cdist

    probes = rng.permutation(len(points))[:_PROBES]
    squared = cdist(points[probes], points, "sqeuclidean")
    squared[np.arange(len(probes)), probes] = np.inf
    nearest = np.argpartition(squared, 2 * _NEIGHBOURS)[:, : 2 * _NEIGHBOURS]
    squared = np.take_along_axis(squared, nearest, axis=1)
    nearest = np.take_along_axis(nearest, squared.argsort(axis=1), axis=1)
    logs = np.log(np.maximum(np.sort(squared, axis=1), 1e-300))
    scale = (np.diff(logs, axis=1) * np.arange(1, 2 * _NEIGHBOURS))[:, _NEIGHBOURS - 1 :].mean(axis=1)
    has_twin = logs[:, _NEIGHBOURS - 1] - logs[:, 0] > _CLOSE * scale
    # The chance that the largest of k - 1 exponentials exceeds _CLOSE times the mean of k others.
    terms = np.arange(1, _NEIGHBOURS)
    signed = (-1.0) ** (terms + 1) * special.comb(_NEIGHBOURS - 1, terms)
    chance = float(signed @ (1 + terms * _CLOSE / _NEIGHBOURS) ** -_NEIGHBOURS)
    share = (float(has_twin.mean()) - chance) / (1 - chance)
    if share < _SHARE_THAT_MATTERS or special.bdtrc(has_twin.sum() // 2 - 1, len(probes) // 2, chance) > _LEVEL:
        return None
    differs = labels[nearest[has_twin]] != labels[probes[has_twin], None]
    gains = differs[:, _NEIGHBOURS : _NEIGHBOURS + 6].mean(axis=1) - differs[:, 0]
    # Twins probe each other, so the variance is doubled.
    stderr = float(gains.std()) * math.sqrt(2 / len(gains))
    return share if gains.mean() > max(2 * stderr, float(differs[:, 0].mean())) else None
