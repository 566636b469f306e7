"""Controlled experiment 4: which three probes to add.

The paper reports one random draw. We repeat that draw from its seeds, and then average over fresh ones.
"""

import numpy as np
from support import Figure, main, mean_and_error
from support.geometry import FAR_PROBES, E, benchmark_probes, projector, unit

import suffice

NEAR_PROBES = [
    *([0.7, 0.5, 0.5, 0, 0], [0.3, 0.8, 0.3, 0, 0], [0.5, 0.3, 0.8, 0, 0]),
    *([0.5, 0.5, 0, 0.7, 0], [0, 0.4, 0.48, 0.72, 0], [0.5, 0, 0.45, 0, 0.71], [0, 0.6, 0.22, 0, 0.73]),
]
DEPLOYMENT = np.vstack([unit(NEAR_PROBES @ E[:5]), FAR_PROBES])
PAPER = {
    "no probe": 0.458,
    "residual-greedy": 0.708,
    "uncertainty": 0.478,
    "diversity": 0.478,
    "aligned": 0.54,
    "random": 0.593,
}
BASELINES = {
    "uncertainty": lambda pool, unseen: np.abs(pool @ np.linalg.svd(DEPLOYMENT @ unseen)[2][0]),
    "diversity": lambda pool, unseen: np.linalg.norm(pool @ unseen, axis=1),
    "aligned": lambda pool, unseen: -np.linalg.norm(pool @ unseen, axis=1),
}


def with_best_three(measured, pool, merit):
    for _ in range(3):
        best = merit(pool, E - projector(measured)).argmax()
        measured, pool = np.vstack([measured, pool[best]]), np.delete(pool, best, axis=0)
    return measured


def one_draw(probe_rng, rng, random_picks):
    measured = benchmark_probes(probe_rng)
    pool = unit(np.vstack([E[3:] + probe_rng.normal(0, 0.06, (5, 8)), probe_rng.standard_normal((35, 8))]))
    estimates, radii = rng.normal(0, 0.45, (400, 1)).repeat(10, axis=1), rng.uniform(0.15, 0.55, 400)
    setting = {"deployment": DEPLOYMENT, "estimate": estimates, "radius": radii, "threshold": 0}

    def certified(probes):
        return suffice.bound(measured=probes, **setting).certified_fraction

    greedy = suffice.bound(measured=measured, pool=pool, budget=3, **setting)
    at_random = [certified(np.vstack([measured, rng.permutation(pool)[:3]])) for _ in range(random_picks)]
    return {
        "no probe": greedy.certified_fraction,
        "residual-greedy": greedy.plan[-1].forecast_fraction,
        **{name: certified(with_best_three(measured, pool, merit)) for name, merit in BASELINES.items()},
    }, at_random


def figures(data, draws=50, random_picks=200):
    shares, at_random = one_draw(np.random.default_rng(17), np.random.default_rng(31), random_picks)
    for name, share in shares.items():
        yield Figure(f"the paper's draw: {name}", PAPER[name], share)
    yield Figure("the paper's draw: random", PAPER["random"], *mean_and_error(at_random))
    rng = np.random.default_rng(4)
    fresh = [one_draw(rng, rng, 4) for _ in range(draws)]
    for name in shares:
        yield Figure(f"fresh draws: {name}", None, *mean_and_error([draw[name] for draw, _ in fresh]))
    yield Figure("fresh draws: random", None, *mean_and_error([np.mean(picks) for _, picks in fresh]))


if __name__ == "__main__":
    main(figures, __doc__)
