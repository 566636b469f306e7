"""Columns of numbers and categories as the dense matrix that a scikit-learn model takes."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from suffice.stats._arrays import Floats, Integers

Scaling = Literal["standard", "bins", "none"]
_MAX_CATEGORIES = 30
_BINS = 255


def column_encoder(
    *,
    numbers: Sequence[int] = (),
    categories: Sequence[int] = (),
    scaling: Scaling = "standard",
    levels: Sequence[Integers] | None = None,
) -> Any:
    """An unfitted `ColumnTransformer` over the columns at these positions: the numbers first, then the categories.

    Empty numbers get their column's mean and are then standardised, or cut into quantile `bins` for boosting.
    With `none` they pass unchanged. Categories are one-hot. Given `levels`, the sorted codes for each column, any
    other code is all zeros. Without them, the rarest of many categories share one column.

    >>> column_encoder(numbers=[0], categories=[1], levels=[np.array([7])]).fit_transform([[1, 7], [3, 8]]).tolist()
    [[-1.0, 1.0], [1.0, 0.0]]
    """
    from sklearn.compose import make_column_transformer
    from sklearn.preprocessing import OneHotEncoder

    if levels is None:
        one_hot = OneHotEncoder(
            handle_unknown="infrequent_if_exist", max_categories=_MAX_CATEGORIES, sparse_output=False
        )
    else:
        one_hot = OneHotEncoder(categories=list(levels), handle_unknown="ignore", sparse_output=False)
    return make_column_transformer((_scaler(scaling), list(numbers)), (one_hot, list(categories)))


def _scaler(scaling: Scaling) -> Any:
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import FunctionTransformer, QuantileTransformer, StandardScaler

    if scaling == "none":
        return "passthrough"
    imputer = SimpleImputer(keep_empty_features=True)
    if scaling == "standard":
        return make_pipeline(imputer, StandardScaler())
    # Boosting's own binning is slow with weights, and is skipped for columns with at most 255 values.
    return make_pipeline(imputer, QuantileTransformer(n_quantiles=_BINS), FunctionTransformer(_bin_numbers))


def _bin_numbers(quantiles: Floats) -> Floats:
    return np.rint((_BINS - 1) * quantiles)
