"""Bradley-Terry strengths from battles, with ties as an outcome of their own (Davidson 1970) or as half a win."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse, special

from suffice.stats._arrays import Floats, Integers
from suffice.stats._means import cluster_sums, covariance_of_means

_PENALTY = 0.25


@dataclass(frozen=True)
class Strengths:
    logs: Floats
    """They add up to zero."""
    tie_rate: float | None
    """Davidson's parameter."""
    covariance: Floats
    independent_covariance: Floats
    """Were all battles independent. A few clusters can suggest less, by luck."""
    df: float
    is_penalised: bool


def groups_of(first: Integers, second: Integers, models: int, connection: str = "weak") -> Integers:
    from scipy.sparse import csgraph

    graph = sparse.csr_array((np.ones(len(first)), (first, second)), (models, models))
    return np.asarray(csgraph.connected_components(graph, connection=connection)[1])


def fit_strengths(
    first: Integers, second: Integers, outcomes: Floats, models: int, clusters: Integers | None, *, halve_ties: bool
) -> Strengths:
    # Battles with the same sides and outcome are fitted once, with their count.
    battles, keys = len(first), (first * models + second) * 3 + (2 * outcomes).astype(np.int64)
    kinds, counts = np.unique(keys, return_counts=True)
    (first, second), outcomes = np.divmod(kinds // 3, models), kinds % 3 / 2
    tied = outcomes == 0.5
    has_ties = not halve_ties and bool(tied.any()) and not tied.all()
    # Without a cycle of wins through every model, some strength runs off to infinity.
    won, lost = (outcomes > 0.5, outcomes < 0.5) if has_ties else (outcomes >= 0.5, outcomes <= 0.5)
    edges = np.concatenate([first[won], second[lost]]), np.concatenate([second[won], first[lost]])
    is_penalised = groups_of(*edges, models, "strong").max() > 0
    rows = np.tile(np.arange(len(first)), 2)
    sides = sparse.csr_array(
        (np.repeat([1.0, -1.0], len(first)), (rows, np.append(first, second))), (len(first), models)
    )
    fixed = np.zeros((models + 1, models + 1))
    fixed[:-1, :-1] = 1 / models + is_penalised * _PENALTY * np.eye(models)
    fixed[-1, -1] = not has_ties
    values = np.zeros(models + 1)
    for _ in range(200):
        gaps = sides @ values[:-1] / 2
        tie_logit = np.full(len(gaps), values[-1] if has_ties else -np.inf)
        win, loss, tie = special.softmax(np.array([gaps, -gaps, tie_logit]), axis=0)
        lead = (win - loss) / 2
        pulls = sparse.hstack([sides * (outcomes - 0.5 - lead)[:, None], (has_ties * (tied - tie))[:, None]], "csr")
        curvature = fixed.copy()
        curvature[:-1, :-1] += (sides.T @ (sides * (counts * ((win + loss) / 4 - lead**2))[:, None])).toarray()
        curvature[-1, :-1] = curvature[:-1, -1] = sides.T @ (-counts * lead * tie)
        curvature[-1, -1] += counts @ (tie * (1 - tie))
        step = np.linalg.solve(curvature, pulls.T @ counts - fixed @ values)
        values += step / max(1.0, float(np.abs(step).max()))
        if np.abs(step).max() < 1e-11:
            break
    inverse = np.linalg.inv(curvature)[:-1]
    inverse -= inverse.mean(axis=0)
    independent = covariance = inverse[:, :-1] - inverse[:, :-1].mean(axis=1, keepdims=True)
    if halve_ties and not is_penalised and battles >= 50 * models:
        # Half wins vary less than the coin flips that the likelihood assumes.
        independent = covariance = inverse @ (pulls.T @ (pulls * counts[:, None])).toarray() @ inverse.T
    df = math.inf
    if clusters is not None:
        kind = np.searchsorted(kinds, keys)
        members = sparse.csr_array((np.ones(len(clusters)), (clusters, kind)))
        shares = cluster_sums(np.ones(len(clusters)), clusters) / len(clusters)
        df = covariance_of_means(outcomes[kind, None], clusters)[1]
        sums = (members @ pulls) * (1 / np.sqrt(np.where(shares < 1, 1 - shares, np.nan)))[:, None]
        covariance = inverse @ (sums.T @ sums).toarray() @ inverse.T + 0 * df
    tie_rate = math.exp(values[-1]) if has_ties else None
    return Strengths(values[:-1], tie_rate, covariance, independent, df, bool(is_penalised))
