"""Controlled experiment 2: leaderboard inversion.

Five models trade benchmark error for span. The share of each one's 100 best candidates that is certified
runs against the leaderboard.
"""

import numpy as np
from support import Figure, main, mean_and_error
from support.geometry import projector, unit

import suffice

DEPLOYMENT = unit(np.array([1.0] * 8 + [0.0] * 2))
# Axes measured, noise of the score, and the paper's certified share.
MODELS = [(3, 0.04, 0.062), (4, 0.07, 0.156), (6, 0.11, 0.633), (7, 0.16, 0.933), (8, 0.22, 1.0)]


def one_run(rng):
    candidates, radii = rng.standard_normal((500, 10)), rng.uniform(1.2, 2.8, 500)
    for place, (axes, noise, _) in enumerate(MODELS):
        measured = np.eye(axes, 10) + rng.normal(0, 0.03 + 0.01 * place, (axes, 10))
        scores = candidates @ projector(measured) @ DEPLOYMENT + rng.normal(0, noise, 500)
        best = np.argsort(scores)[:100]
        result = suffice.bound(
            measured=measured, deployment=DEPLOYMENT, estimate=scores[best], radius=radii[best], threshold=0
        )
        yield result.responses[0].below / 100


def figures(data, runs=50):
    rng = np.random.default_rng(2)
    shares = np.transpose([list(one_run(rng)) for _ in range(runs)])
    for (axes, noise, paper), model_shares in zip(MODELS, shares, strict=True):
        yield Figure(f"certified with {axes} axes, MAE {0.8 * noise:.3f}", paper, *mean_and_error(model_shares))


if __name__ == "__main__":
    main(figures, __doc__)
