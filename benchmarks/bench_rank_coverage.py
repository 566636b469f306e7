"""How often intervals miss a known truth, in the cases that are hardest for them. The tests run smaller versions."""

import math
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from measure import FULL, Row
from scipy import special, stats

from suffice.stats._means import mean_estimate, variance_between_runs
from suffice.stats._metrics import AUC, F1_MACRO, MAE, RMSE, Target
from suffice.stats._paired import PairedScores, compare

PAIR = np.array([0]), np.array([1])


def misses(ends, truth):
    """An end that is not given claims nothing."""
    return bool(np.ravel(ends[0])[0] > truth or np.ravel(ends[1])[0] < truth)


def gap_misses(columns, truth):
    found = compare(columns, *PAIR, seed=0)
    claims_wrongly = found.p_values[0] <= 0.05 and found.values[0] * truth <= 0
    return misses(found.limits(0.05), truth) or bool(claims_wrongly)


def paired(metric, target, inputs):
    scores, contributions = metric.score(target, inputs), metric.contributions(target, inputs)
    return PairedScores(
        scores,
        contributions,
        None,
        metric.is_share,
        inputs,
        partial(metric.score, target),
        bias=metric.bias(target, inputs),
    )


def guessed_labels(rng, accuracy, labels, items):
    """With labels equally common and errors spread evenly, macro F1 is the accuracy."""
    truth = rng.integers(labels, size=items)
    wrong = (truth[:, None] + rng.integers(1, labels, size=(items, len(accuracy)))) % labels
    guesses = np.where(rng.random(wrong.shape) < accuracy, truth[:, None], wrong)
    return Target(truth.astype(float), tuple(range(labels))), guesses.astype(float)


def macro_f1(rng, labels=1000, items=10_000):
    target, guesses = guessed_labels(rng, [0.75], labels, items)
    return misses(F1_MACRO.estimate(target, guesses[:, 0]).interval(0.95), 0.75)


def macro_f1_gap(rng):
    return gap_misses(paired(F1_MACRO, *guessed_labels(rng, [0.95, 0.6], 1000, 10_000)), 0.35)


def high_auc(rng):
    truth = np.repeat([1.0, 0.0], [rng.integers(35, 61), 1000])
    scores = rng.normal(truth * 2**0.5 * special.ndtri(0.976))
    return misses(AUC.estimate(Target(truth, (0, 1)), scores).interval(0.95), 0.976)


def tied_auc(rng, hit, alarm):
    truth = np.repeat([1.0, 0.0], [40, 400])
    scores = (rng.random(440) < np.where(truth, hit, alarm)).astype(float)
    return misses(AUC.estimate(Target(truth, (0, 1)), scores).interval(0.95), (1 + hit - alarm) / 2)


def high_auc_gap(rng):
    truth = np.repeat([1.0, 0.0], [40, 400])
    scores = rng.normal(truth[:, None] * 2**0.5 * special.ndtri([0.976, 0.9]))
    return gap_misses(paired(AUC, Target(truth, (0, 1)), stats.rankdata(scores, axis=0)), 0.076)


def trained(rng, spread, difficulty):
    """Items by 3 runs of a method that is right half of the time."""
    return (difficulty + rng.normal(size=(len(difficulty), 3)) < rng.normal(0, spread, 3)).astype(float)


def seeds_gap(rng, spread):
    difficulty = rng.normal(size=(1000, 1))
    methods = [trained(rng, spread, difficulty) for _ in range(2)]
    values = np.column_stack([runs.mean(axis=1) for runs in methods])
    runs = np.array([variance_between_runs(runs) for runs in methods])
    return gap_misses(PairedScores(values.mean(axis=0), values, is_share=True, runs=runs), 0)


def seeds(rng, spread):
    runs = trained(rng, spread, rng.normal(size=(1000, 1)))
    estimate = mean_estimate(runs.mean(axis=1), None, upper_bound=1.0)
    return misses(replace(estimate, runs=variance_between_runs(runs)).interval(0.95), 0.5)


def lognormal(rng, sigma, items):
    return misses(mean_estimate(rng.lognormal(0, sigma, items), None).interval(0.95), math.exp(sigma**2 / 2))


def lognormal_gap(rng, items):
    """Equal means, of which one comes from a heavy tail."""
    values = np.column_stack([rng.lognormal(0, 2, items), math.exp(2) * rng.uniform(0.5, 1.5, items)])
    return gap_misses(PairedScores(values.mean(axis=0), values), 0)


def student_errors(rng, metric, items):
    target, truth = Target(np.zeros(items)), {MAE: 2 * 3**0.5 / math.pi, RMSE: 3**0.5}[metric]
    inputs = metric.inputs(target, rng.standard_t(3, (items, 1)))
    return misses(metric.estimate(target, inputs[:, 0]).interval(0.95), truth)


def over_tasks(rng):
    sizes, rates = np.array([15, 100, 1000]), np.array([0.95, 0.6, 0.3])
    values = (rng.random(sizes.sum()) < np.repeat(rates, sizes)).astype(float)
    weights = np.repeat(sizes.mean() / sizes, sizes)
    return misses(mean_estimate(values, None, upper_bound=1.0, weights=weights).interval(0.95), rates.mean())


CASES = {
    "macro F1, 1,000 labels, 10,000 items": macro_f1,
    "a gap in macro F1, likewise": macro_f1_gap,
    "AUC 0.976, 35 to 60 positives": high_auc,
    "a gap in AUC, 0.976 less 0.9, 40 positives": high_auc_gap,
    "AUC of a flag that finds 95% of 40 positives": partial(tied_auc, hit=0.95, alarm=0.02),
    "AUC of a flag that finds 4% of 40 positives": partial(tied_auc, hit=0.04, alarm=0.005),
    "two equal methods, 3 runs each, as noisy as the items": partial(seeds_gap, spread=0.08),
    "two equal methods, 3 runs each, far noisier": partial(seeds_gap, spread=0.3),
    "one method, 3 runs": partial(seeds, spread=0.3),
    "lognormal losses, sigma 1, 30 items": partial(lognormal, sigma=1, items=30),
    "lognormal losses, sigma 2, 100 items": partial(lognormal, sigma=2, items=100),
    "a gap of 0 between lognormal and light losses, 100 items": partial(lognormal_gap, items=100),
    "MAE, Student's errors with 3 df, 50 items": partial(student_errors, metric=MAE, items=50),
    "RMSE, Student's errors with 3 df, 200 items": partial(student_errors, metric=RMSE, items=200),
    "the mean over tasks of 15, 100 and 1,000 items": over_tasks,
}


def rows(scratch: Path, runs=1000 if FULL else 200):
    for name, case in CASES.items():
        rng = np.random.default_rng(0)
        missed = sum(case(rng) for _ in range(runs))
        met = missed <= stats.binom.isf(0.001, runs, 0.05)
        yield Row(f"`rank`: {name}", f"share of {runs:,} intervals that miss", missed / runs, "0.05", met, detail=True)
