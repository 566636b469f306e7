"""The model that orders a library. A poor one costs measurements, and never validity.

It is refitted every round, on rows chosen for being doubtful. Only the weights of its two parts are chosen from them.
"""

import warnings
from collections.abc import Sequence

import numpy as np
import polars as pl
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression

from suffice.completeness._campaign.state import Campaign, action_key
from suffice.completeness._certify.columns import ColumnScreen
from suffice.completeness._labelled import LabelledData
from suffice.completeness._rules.scores import FeatureEncoder, feature_matrix, fit_encoder
from suffice.stats._arrays import Floats, Integers

_TREES = 30
_CELLS_AT_A_TIME = 4_000_000
_MOST_TRAINING_ROWS = 50_000
_MOST_TRAINING_CELLS = 40_000_000
_ROWS_TO_WEIGH, _MOST_ROWS_TO_WEIGH = 1_500, 6_000
_MANY_FEATURES = 200
_MOST_COLUMNS = 4096
"""A fingerprint's bits are all read. Of more columns, only the most telling are."""
_MOST_PRODUCTS = 100
_MOST_COLUMNS_BESIDE_A_GUESS = 10


def assess(campaign: Campaign, rows: Integers, rng: np.random.Generator) -> tuple[Integers, Floats]:
    """For each row: the label that it would be given, and the estimated probability that this is bad."""
    evidence, inputs, actions = campaign.library.evidence, campaign.rules.inputs, len(campaign.actions)
    measured = np.flatnonzero(campaign.codes >= 0)
    codes = np.concatenate([campaign.codes[measured], campaign.elsewhere_codes])
    training = pl.concat([evidence[measured], campaign.elsewhere]) if campaign.elsewhere.height else evidence[measured]
    if len(inputs) > _MOST_COLUMNS:
        telling = ColumnScreen(LabelledData(inputs, training, codes, ())).kept(np.ones(len(codes), dtype=bool))
        evidence, training, inputs = evidence[:, telling], training[:, telling], tuple(inputs[at] for at in telling)
    sample = evidence[rng.permutation(evidence.height)[: min(10_000, _CELLS_AT_A_TIME // evidence.width)]]
    encoders = [fit_encoder(*pair) for pair in zip(inputs, sample, strict=True)]
    width = max(1, _features(encoders, sample.head(1)).shape[1])
    kept = rng.permutation(len(codes))[: min(_MOST_TRAINING_ROWS, _MOST_TRAINING_CELLS // width)]
    training, codes = training[kept], codes[kept]
    guess = _column_of_guesses(training, codes, campaign.actions) if actions > 2 else _yes_or_no_guess(campaign)
    if guess is not None:
        # One more class, "as guessed", lets all actions share what the confidence says. Of two, 0 is "the other".
        codes = np.where(_as_codes(training[guess], campaign.actions) == codes, actions, codes * (actions > 2))
    fitting = _features(encoders, training), codes, actions + 1, int(rng.integers(2**32))
    model = _Blend(*fitting, _weight_of_trees(*fitting))

    labels, doubts = [], []
    for part in np.array_split(rows, 1 + len(rows) * max(width, actions) // _CELLS_AT_A_TIME):
        batch = evidence[part]
        proba = model.proba(_features(encoders, batch))
        if guess is not None:
            guessed, as_guessed = _as_codes(batch[guess], campaign.actions), proba[:, actions].copy()
            proba[:, actions] = 0
            if actions == 2:
                proba[:, :2] = proba[:, :1] * (guessed[:, None] != (0, 1))
            proba[np.arange(len(part)), guessed] += as_guessed
        if campaign.rules.hit is None:
            label = proba[:, :actions].argmax(axis=1)
            doubt = np.where(np.arange(actions + 1) == label[:, None], 0, proba).sum(axis=1)
        else:
            doubt = proba[:, campaign.hit_code]
            label = np.where(np.arange(actions) == campaign.hit_code, -1, proba[:, :actions]).argmax(axis=1)
        labels.append(label)
        doubts.append(doubt)
    return np.concatenate(labels), np.concatenate(doubts)


def _features(encoders: Sequence[FeatureEncoder], evidence: pl.DataFrame) -> Floats:
    """Where they are few, with each number's product with each category: a confidence points where its label does."""
    features = feature_matrix(encoders, evidence)
    is_number = np.array(
        [bool(coder.scale) and at >= coder.width - 2 for coder in encoders for at in range(coder.width)]
    )
    if not 0 < is_number.sum() * (len(is_number) - is_number.sum()) <= _MOST_PRODUCTS:
        return features
    products = features[:, is_number, None] * features[:, None, ~is_number]
    return np.hstack([features, products.reshape(len(features), -1)])


class _Blend:
    """Extremely randomised trees, and a logistic model that orders the rows on which all trees agree."""

    def __init__(self, features: Floats, codes: Integers, classes: int, seed: int, weight: float = 0.5) -> None:
        """`weight` is that of the trees."""
        self._classes, self._present, self._weights = classes, np.unique(codes), (weight, 1 - weight)
        self._models = []
        if len(self._present) > 1:
            share = 0.5 if features.shape[1] <= _MANY_FEATURES else "sqrt"
            forest = ExtraTreesClassifier(
                _TREES, criterion="entropy", max_features=share, min_samples_leaf=2, random_state=seed
            )
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", UserWarning)  # About convergence and small classes.
                self._models = [model.fit(features, codes) for model in (forest, LogisticRegression(max_iter=100))]

    def votes(self, features: Floats) -> Floats:
        """Each model's probabilities."""
        votes = np.zeros((2, len(features), self._classes))
        votes[..., self._present] = [model.predict_proba(features) for model in self._models] or 1
        return votes

    def proba(self, features: Floats) -> Floats:
        return np.average(self.votes(features), axis=0, weights=self._weights)


def _weight_of_trees(features: Floats, codes: Integers, classes: int, seed: int) -> float:
    """By least squares on a third of the rows, which come in random order. With few, both models count alike."""
    if len(codes) < _ROWS_TO_WEIGH:
        return 0.5
    rows = np.arange(min(len(codes), _MOST_ROWS_TO_WEIGH))
    held, fitting = np.split(rows, [len(rows) // 3])
    trees, linear = _Blend(features[fitting], codes[fitting], classes, seed).votes(features[held])
    apart, residuals = trees - linear, (codes[held, None] == np.arange(classes)) - linear
    return float(np.clip(np.sum(apart * residuals) / (np.sum(apart**2) or 1), 0.1, 0.95))


def _column_of_guesses(evidence: pl.DataFrame, codes: Integers, actions: Sequence[object]) -> str | None:
    """Among many actions, the column that holds some model's predicted label, if there is one."""
    agreement = {
        column.name: float(np.mean(_as_codes(column, actions) == codes))
        for column in evidence
        if 2 < column.n_unique() <= 2 * len(actions)
    }
    best = max(agreement, key=agreement.__getitem__, default=None)
    return best if best and agreement[best] > np.bincount(codes).max() / len(codes) + 0.1 else None


def _yes_or_no_guess(campaign: Campaign) -> str | None:
    """The same for two actions. Any flag looks like such a column, so it must be the only one, and mostly right."""
    evidence, actions = campaign.library.evidence, campaign.actions
    if len(actions) != 2 or evidence.width > _MOST_COLUMNS_BESIDE_A_GUESS:
        return None
    flags = [column for column in evidence if column.n_unique() == 2 and _as_codes(column, actions).max() == 1]
    if len(flags) != 1:
        return None
    is_fair = campaign.codes >= 0
    for event in campaign.events:
        if "doubts" in event.arrays:  # On rows that were chosen for being doubtful, a good guess looks poor.
            is_fair[event.arrays["rows"]] = False
    guesses = _as_codes(pl.concat([flags[0].filter(is_fair), campaign.elsewhere[flags[0].name]]), actions)
    codes = np.concatenate([campaign.codes[is_fair], campaign.elsewhere_codes])
    return flags[0].name if np.sum(guesses != codes) < 0.6 * np.bincount(codes, minlength=2).min() else None


def _as_codes(column: pl.Series, actions: Sequence[object]) -> Integers:
    """What is no action yet gets the code after the last."""
    known, seen = {action_key(action): code for code, action in enumerate(actions)}, column.drop_nulls().unique()
    codes = [known.get(action_key(value), len(actions)) for value in seen]
    return column.replace_strict(seen, codes, default=len(actions), return_dtype=pl.Int64).to_numpy()
