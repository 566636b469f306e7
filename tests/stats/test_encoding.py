import numpy as np
import pytest

from suffice.stats._encoding import column_encoder


def test_numbers_are_filled_and_standardised_from_the_fitting_rows_alone():
    encoder = column_encoder(numbers=[0]).fit(np.array([[0.0], [np.nan], [6.0]]))
    assert encoder.transform(np.array([[np.nan], [9.0]])).ravel() == pytest.approx([0, 6 / np.sqrt(6)])


def test_given_levels_are_the_indicators_of_just_those_codes():
    codes, levels = np.random.default_rng(0).integers(-1, 9, (200, 1)), np.array([-1, 2, 5, 40])
    assert np.array_equal(column_encoder(categories=[0], levels=[levels]).fit_transform(codes), codes == levels)


def test_rare_and_unseen_categories_share_a_column():
    codes = np.repeat(np.arange(50), np.arange(50, 0, -1))[:, None]
    rare, unseen, common = column_encoder(categories=[0]).fit(codes).transform(np.array([[49], [99], [0]]))
    assert (len(rare), rare.argmax(), unseen.argmax(), common.argmax()) == (30, 29, 29, 0)


def test_bins_keep_the_order_in_at_most_255_values():
    values = np.sort(np.random.default_rng(0).lognormal(size=2000))[:, None]
    bins = column_encoder(numbers=[0], scaling="bins").fit_transform(values).ravel()
    assert np.array_equal(np.unique(bins), np.arange(255))
    assert (np.diff(bins) >= 0).all()
