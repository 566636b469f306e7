"""Folds and halves."""

import numpy as np
import pytest

from suffice.stats import _splitting as splitting


@pytest.mark.parametrize("seed", range(10))
def test_folds_are_even_and_hold_out_each_row_once(seed):
    rng = np.random.default_rng(seed)
    rows = int(rng.integers(1, 40))
    codes = rng.integers(0, 3, rows)
    stratified = splitting.stratified_folds(codes, 5)
    for folds in splitting.dealt_folds(rows, 5), splitting.random_folds(rows, 5, rng), stratified:
        masks = np.array(list(splitting.held_out_masks(folds)))
        assert len(masks) == min(rows, 5)
        assert (masks.sum(axis=0) == 1).all()
        assert np.ptp(masks.sum(axis=1)) <= 1
    assert all(np.ptp(np.bincount(stratified[codes == code], minlength=5)) <= 1 for code in range(3))


@pytest.mark.parametrize("seed", range(10))
def test_no_cluster_is_split_or_counted_twice(seed):
    rng = np.random.default_rng(seed)
    clusters = rng.integers(0, 9, 50)
    folds = splitting.group_folds(clusters, 2, rng)
    assert not set(clusters[folds == 0]) & set(clusters[folds == 1])
    halves = np.concatenate(splitting.independent_halves(50, clusters, rng))
    for chosen in splitting.independent_rows(50, clusters, rng), halves:
        assert sorted(clusters[chosen]) == sorted(set(clusters))


def test_a_large_cluster_comes_first_no_more_often_than_a_small_one():
    rng, clusters = np.random.default_rng(0), np.array([0] * 97 + [1, 2, 3])
    firsts = [clusters[splitting.independent_rows(100, clusters, rng)[0]] for _ in range(1000)]
    assert np.bincount(firsts) == pytest.approx([250] * 4, abs=50)
