"""Seeded simulations on finite populations, where a rule's true rates can be summed exactly."""

from dataclasses import dataclass

import numpy as np
import polars as pl
import pytest
from scipy import stats

from suffice.completeness._certify import learn_scores
from suffice.completeness._certify.calibrate import calibrate
from suffice.completeness._labelled import LabelledData
from suffice.completeness._rules.base import ACQUIRE, Input
from suffice.stats._risks import FalseRate, MissRate, RiskTargets, SelectiveRisk


@dataclass
class Population:
    """Evidence `values[i]` has probability `mass[i]`, and then action k has probability `chances[i, k]`."""

    values: np.ndarray
    mass: np.ndarray
    chances: np.ndarray
    kind: str = "number"

    def labelled(self, points, codes, clusters=None):
        evidence = pl.DataFrame({"e0": self.values[points].astype(float)}, nan_to_null=True)
        return LabelledData(
            (Input(name="x", kind=self.kind),), evidence, codes, tuple(range(self.chances.shape[1])), clusters
        )

    def draw(self, rows, rng):
        points = rng.choice(len(self.values), rows, p=self.mass / self.mass.sum())
        return points, (rng.random((rows, 1)) > self.chances[points].cumsum(axis=1)[:, :-1]).sum(axis=1)

    def rates(self, rule):
        """The true share decided, risk, false rate, and each action's miss rate."""
        everyone = self.labelled(np.arange(len(self.values)), None)
        decisions = rule.apply(everyone.inputs, everyone.actions, everyone.evidence).codes[:, None]
        joint = self.chances * (self.mass / self.mass.sum())[:, None]
        wrong = joint * ((decisions != ACQUIRE) & (decisions != np.arange(joint.shape[1])))
        decided = (joint * (decisions != ACQUIRE)).sum()
        return decided, wrong.sum() / max(decided, 1e-300), wrong.sum(), wrong.sum(axis=0) / joint.sum(axis=0)


def binary(active, mass=None, kind="number"):
    active = np.asarray(active, dtype=float)
    mass = np.ones(len(active)) if mass is None else np.asarray(mass, dtype=float)
    return Population(np.arange(len(active)), mass, np.column_stack([1 - active, active]), kind)


THREE = np.exp(np.outer(np.linspace(-3, 3, 30), [-2, 0, 2]) + np.array([0, 2, 0]))
THREE_ACTIONS = Population(np.arange(30), np.ones(30), THREE / THREE.sum(axis=1, keepdims=True))
RARE_ACTION = binary(np.geomspace(0.002, 0.3, 20), np.geomspace(50, 1, 20))
LOGISTIC = binary(1 / (1 + np.exp(-np.linspace(-5, 5, 400))), kind="continuous")
SMALL_FIBERS = binary(np.random.default_rng(0).beta(0.3, 2, 300))
CASES = {
    "rare action": (RARE_ACTION, 4000, [SelectiveRisk(0.02), MissRate(0.4, 1)]),
    "many small fibers": (SMALL_FIBERS, 3000, [SelectiveRisk(0.1), FalseRate(0.06)]),
    "small n": (binary([0.01, 0.1, 0.25, 0.4, 0.98]), 70, [SelectiveRisk(0.2)]),
    "ties": (binary(np.repeat([0.02, 0.09, 0.5], 10)), 1500, [SelectiveRisk(0.06)]),
    "mean bound": (binary(np.linspace(0, 0.5, 40)), 600, [FalseRate(0.02)]),
    "three actions": (THREE_ACTIONS, 1200, [SelectiveRisk(0.1), MissRate(0.1, 1)]),
    "continuous": (LOGISTIC, 800, [SelectiveRisk(0.08), FalseRate(0.05)]),
}  # fmt: skip


@pytest.fixture(autouse=True)
def small_forests(monkeypatch):
    monkeypatch.setattr(learn_scores, "_TREES", 8)


def simulate(population, risks, runs, sample):
    limits = RiskTargets(tuple(risks))
    rates = [
        population.rates(calibrate(sample(np.random.default_rng([7, run])), limits, run).rule) for run in range(runs)
    ]
    decided, risk, false, miss = map(np.array, zip(*rates, strict=True))
    true_rates = {("risk", None): risk} | {("miss", code): rate for code, rate in enumerate(miss.T)}
    broken = np.any([true_rates[r.name, r.action] > r.limit for r in risks if r.name != "false_rate"], axis=0)
    return decided, false, int(broken.sum())


def allowed(runs):
    """More breaches than this would be seen once in a thousand simulations at a true rate of 5%."""
    return stats.binom.isf(0.001, runs, 0.05)


@pytest.mark.parametrize("name", CASES)
def test_limits_hold_and_the_rule_is_of_use(name):
    population, rows, limits = CASES[name]
    runs = 100 if name == "continuous" else 150
    decided, false, broken = simulate(
        population, limits, runs, lambda rng: population.labelled(*population.draw(rows, rng))
    )
    assert broken <= allowed(runs)
    mean_limit = next((risk.limit for risk in limits if isinstance(risk, FalseRate)), 1)
    assert false.mean() <= mean_limit + 3 * stats.sem(false)
    assert decided.mean() > 0.2


def test_pure_noise_just_over_the_limit_is_rarely_certified():
    noise = binary([0.052] * 10)
    *_, broken = simulate(noise, [SelectiveRisk(0.05)], 200, lambda rng: noise.labelled(*noise.draw(1000, rng)))
    assert broken <= allowed(200)


def test_clusters_of_identical_rows_break_the_bound_unless_they_are_named():
    population = binary([0.055] * 3)

    def sample(rng, named):
        points, codes = (np.repeat(part, 20) for part in population.draw(100, rng))
        return population.labelled(points, codes, np.repeat(np.arange(100), 20) if named else None)

    assert simulate(population, [SelectiveRisk(0.05)], 120, lambda rng: sample(rng, True))[2] <= allowed(120)
    assert simulate(population, [SelectiveRisk(0.05)], 120, lambda rng: sample(rng, False))[2] > allowed(120)


def test_large_easy_clusters_do_not_hide_small_hard_ones():
    population = binary([0.01, 0.2])

    def sample(rng):
        points, codes = population.draw(800, rng)
        sizes = np.where(codes == 0, 10, 1)
        return population.labelled(np.repeat(points, sizes), np.repeat(codes, sizes), np.repeat(np.arange(800), sizes))

    decided, _, broken = simulate(population, [SelectiveRisk(0.08)], 60, sample)
    assert broken <= allowed(60)
    assert decided.mean() > 0.4
