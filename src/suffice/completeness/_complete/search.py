"""Choosing panels: by exhaustive or greedy search, and by the paper's policies for the next probe."""

import math
from collections.abc import Callable
from functools import partial
from itertools import combinations

import numpy as np
import polars as pl
from scipy import special

from suffice._base._errors import InputError
from suffice.completeness._complete.panels import Panel, PanelCounts, Panels
from suffice.completeness._rules.base import Input
from suffice.stats._arrays import Floats

_USUAL_PANELS = 2**10
_MOST_PANELS = 2**14
_ENTROPY_BINS = 10


def exhaustive_size(probes: int, max_probes: int, *, insist: bool) -> int:
    """The size up to which every panel is tried."""
    largest, size, count = min(probes, max_probes), 1, 1 + probes
    while size < largest and (count := count + math.comb(probes, size + 1)) <= (
        _MOST_PANELS if insist else _USUAL_PANELS
    ):
        size += 1
    if insist and size < largest:
        raise InputError(
            f"--policy exact would try more than {_MOST_PANELS:,} panels of {probes:,} probes. Leave out --policy "
            f"for a greedy search, or give --max-probes {size}."
        )
    return size


def search(panels: Panels, exhaustive: int, max_probes: int) -> None:
    """Try every panel up to a size, and grow the most promising ones further."""
    probes = list(panels.probe_prices)
    for size in range(exhaustive):
        for panel in combinations(probes, size):
            panels.extend(panel, [probe for probe in probes if not panel or probe > panel[-1]])
    if exhaustive < min(len(probes), max_probes):
        # Impurity falls before any fiber is pure, so it leads the way where the certified count is flat.
        purest = min((p for p in panels.tried if len(p) <= exhaustive), key=lambda p: panels.tried[p].impurity)
        _climb(panels, purest, lambda counts: -counts.impurity, max_probes)
        _climb(panels, (), lambda counts: -counts.impurity, max_probes)
        _climb(panels, (), lambda counts: counts.trusted, max_probes)


def best_addition(panels: Panels, panel: Panel, merit: Callable[[PanelCounts], float]) -> Panel:
    """The panel with the probe that adds most merit for its price. Ties go to the last, as in the paper."""
    before = merit(panels.tried[panel])

    def worth(pair: tuple[int, Panel]) -> tuple[float, float, int]:
        price, counts = panels.probe_prices[pair[0]], panels.tried[pair[1]]
        gain = merit(counts) - before
        return gain if gain <= 0 else gain / price if price else math.inf, gain, pair[0]

    others = panels.others(panel)
    return max(zip(others, panels.extend(panel, others), strict=True), key=worth)[1]


def _climb(panels: Panels, panel: Panel, merit: Callable[[PanelCounts], float], max_probes: int) -> None:
    while len(panel) < min(max_probes, len(panels.probe_prices)):
        wider = best_addition(panels, panel, merit)
        if merit(panels.tried[wider]) <= merit(panels.tried[panel]):
            return
        panel = wider


def frontier(panels: Panels, merit: Callable[[PanelCounts], float]) -> list[Panel]:
    """From the cheapest on, each panel tried that has more merit than all before it."""
    best: list[Panel] = []
    for panel in sorted(panels.tried, key=lambda panel: (panels.price(panel), len(panel), panel)):
        if not best or merit(panels.tried[panel]) > merit(panels.tried[best[-1]]):
            best.append(panel)
    return best


def stepwise_panels(panels: Panels, max_probes: int, rng: np.random.Generator) -> dict[str, list[Panel]]:
    """Each policy's panels, from none on, with one more probe at each step. It reads calibration rows only."""
    rows = panels.rows.take(np.arange(panels.calibrating))
    columns = np.column_stack([_standardised(values) for values in rows.evidence])
    evidence = list(range(len(rows.inputs) - len(panels.probe_prices)))
    correlations = np.abs(columns.T @ columns)
    entropies = np.array([_entropy(*pair) for pair in zip(rows.inputs, rows.evidence, strict=True)])
    luck = rng.random(len(rows.inputs))

    def likeness(panel: Panel) -> Floats:
        return np.asarray(correlations[:, [*evidence, *panel]].mean(axis=1))

    def residual_fit(panel: Panel) -> Floats:
        measured, response = columns[:, [*evidence, *panel]], np.eye(len(rows.actions))[rows.codes]
        residual = response - measured @ np.linalg.lstsq(measured, response)[0]
        prices = [max(panels.probe_prices.get(position, 1), 1e-12) for position in range(len(rows.inputs))]
        return np.asarray(np.square(columns.T @ residual).sum(axis=1) / prices * min(prices))

    def highest(scores: Callable[[Panel], Floats], panel: Panel) -> Panel:
        others = panels.others(panel)
        return panels.extend(panel, [others[int(scores(panel)[others].astype(np.float32).argmax())]])[0]

    all_continuous = all(rows.inputs[probe].kind == "continuous" for probe in panels.probe_prices)
    policies: dict[str, Callable[[Panel], Panel]] = {
        "response-rank": partial(highest, residual_fit)
        if all_continuous
        else lambda panel: best_addition(panels, panel, lambda counts: counts.certified),
        "uncertainty": partial(highest, lambda _: entropies),
        "diversity": partial(highest, lambda panel: -likeness(panel)),
        "benchmark-aligned": partial(highest, likeness),
        "random": partial(highest, lambda _: luck),
    }
    found: dict[str, list[Panel]] = {name: [()] for name in policies}
    for name, next_panel in policies.items():
        for _ in range(min(max_probes, len(panels.probe_prices))):
            found[name].append(next_panel(found[name][-1]))
    return found


def _standardised(values: pl.Series) -> Floats:
    """Centred and of length 1, with empty cells at the mean. Text counts as its most common value or not."""
    if values.dtype == pl.String:
        values = (values == values.drop_nulls().mode().sort().first()) if values.count() else values
    numbers = values.cast(pl.Float64).to_numpy()
    present = np.isfinite(numbers)
    if not present.any() or np.ptp(numbers[present]) == 0:
        return np.zeros(len(numbers))
    centred = np.where(present, numbers - numbers[present].mean(), 0)
    centred /= np.abs(centred).max()
    return np.asarray(centred / np.linalg.norm(centred))


def _entropy(given: Input, values: pl.Series) -> float:
    """Of the results. Continuous ones go in bins of equal width, since quantile bins would all tie."""
    values = values.drop_nulls()
    if given.kind == "continuous" and values.n_unique() > 1:
        numbers = values.to_numpy()
        values = pl.Series(
            np.minimum((numbers - numbers.min()) / np.ptp(numbers) * _ENTROPY_BINS // 1, _ENTROPY_BINS - 1)
        )
    return float(special.entr(np.sort(values.unique_counts().to_numpy()) / max(1, len(values))).sum())
