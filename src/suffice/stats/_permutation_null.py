"""How often a group is uniform by luck."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping

_LOG_NEGLIGIBLE = -60.0


def expected_in_pure_groups(members_by_size: Mapping[int, float], class_totals: Iterable[int]) -> float:
    """Expected members of single-class groups, if classes were dealt to the rows at random.

    A group of m rows is all of a class of k, among n rows, with probability C(k, m) / C(n, m).

    >>> round(expected_in_pure_groups({2: 4}, [2, 2]), 4)
    1.3333
    """
    classes_by_total = Counter(class_totals)
    rows = sum(total * classes for total, classes in classes_by_total.items())
    sizes = sorted(members_by_size)
    terms = []
    for total, classes in classes_by_total.items():
        for size in sizes:
            log_chance = _log_all_drawn_from(total, rows, size) if size <= total else -math.inf
            if log_chance < _LOG_NEGLIGIBLE:
                break
            terms.append(members_by_size[size] * classes * math.exp(log_chance))
    return math.fsum(terms)


def _log_all_drawn_from(part: int, whole: int, draws: int) -> float:
    if draws <= 64:  # Differences of log-gammas lose digits when the totals are huge.
        return math.fsum(math.log((part - drawn) / (whole - drawn)) for drawn in range(draws))
    return (
        math.lgamma(part + 1) - math.lgamma(part - draws + 1) - math.lgamma(whole + 1) + math.lgamma(whole - draws + 1)
    )
