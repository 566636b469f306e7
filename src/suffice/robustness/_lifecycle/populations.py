"""Ways in which a population responds to a model. Each starts from the same rows and random numbers at every call."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from suffice._base._errors import InputError
from suffice.robustness._adapter import Predictions
from suffice.robustness._lifecycle.learner import Fitted
from suffice.robustness._lifecycle.stream import Simulation
from suffice.robustness._models import described
from suffice.robustness._native import native_of
from suffice.robustness._sample import Sample, Texts
from suffice.stats._arrays import Floats, Integers
from suffice.stats._encoding import column_encoder
from suffice.tables._labels import label_key

_PROBED_ROWS = 500
_MOST_CATEGORIES = 20
_SUREST = 0.01


def is_coin(sample: Sample) -> bool:
    """Whether the target is one of two labels, or a measurement that is only ever 0 or 1."""
    return sample.classes == 2 or (not sample.classes and bool(np.isin(sample.truth, (0, 1)).all()))


def centre_of(sample: Sample) -> float:
    if is_coin(sample):
        return 0.5
    return 1 / sample.classes if sample.classes else float(sample.truth.mean())


@dataclass(frozen=True)
class Deployed:
    fitted: Fitted
    centre: float
    stretch: float = 1.0
    """A factor on the distance of predictions from the centre. A classifier's decisions stay as they are."""

    @property
    def can_stretch(self) -> bool:
        adapter = self.fitted.predictor.adapter
        return not adapter.labels or (len(adapter.labels) == 2 and adapter.are_probabilities)

    def answer(self, sample: Sample) -> Predictions:
        answers = self.fitted.answer(sample)
        if self.stretch == 1:
            return answers
        if answers.scores is None:
            return Predictions(self.centre + self.stretch * (answers.values - self.centre))
        return Predictions(answers.values, np.clip(self.centre + self.stretch * (answers.scores - self.centre), 0, 1))

    def predictions(self, sample: Sample) -> Floats:
        """One column of measurements, or a column of probabilities for each label. NaN where the model failed."""
        answers = self.answer(sample)
        if not sample.classes:
            return answers.values[:, None]
        if answers.scores is not None and self.fitted.predictor.adapter.are_probabilities:
            return answers.scores
        return np.where(answers.failed[:, None], np.nan, answers.values[:, None] == np.arange(sample.classes))

    def leaning(self, sample: Sample, label: int = -1) -> Floats:
        """Each prediction's distance from the centre. Nobody responds to one that failed."""
        return np.nan_to_num(self.predictions(sample)[:, label] - self.centre)


Population = Callable[[Deployed], Sample]


def outcome(simulation: Simulation, strength: float, training: Integers) -> Population:
    sample = simulation.stream.sample
    if not is_coin(sample):
        return lambda model: replace(sample, truth=sample.truth + strength * model.leaning(sample))
    proba, luck = _base_proba(sample, training), simulation.rng("outcome").random(len(sample))
    # A uniform number that lies below the probability just where the label is positive, so moving it flips labels.
    draws = np.where(sample.truth == 1, luck * proba, proba + luck * (1 - proba))
    return lambda model: replace(sample, truth=(draws < proba + strength * model.leaning(sample)).astype(float))


def _base_proba(sample: Sample, training: Integers) -> Floats:
    """From a logistic regression, since the user's model may give no probabilities, or ones that it has memorised."""
    from sklearn.linear_model import LogisticRegression

    # The column of zeros leaves something to fit on when no input is usable.
    numbers: list[Floats] = [np.zeros(len(sample))]
    categories, levels = [], []
    for name, cells in sample.columns.items():
        if isinstance(cells, Texts):
            codes, counts = np.unique(cells.codes, return_counts=True)
            categories.append(cells.codes)
            levels.append(np.sort(codes[np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES]]))
        elif name in sample.targets and (feature := sample.features[name]).spread > 0:
            numbers.append(np.clip(np.nan_to_num((cells - feature.centre) / feature.spread), -10, 10))
    places = range(len(numbers) + len(categories))
    encoder = column_encoder(
        numbers=places[: len(numbers)], categories=places[len(numbers) :], scaling="none", levels=levels
    )
    inputs, truth = encoder.fit_transform(np.column_stack([*numbers, *categories])), sample.truth[training]
    proba = np.full(len(sample), truth.mean())
    if np.ptp(truth):
        proba = LogisticRegression(solver="newton-cholesky").fit(inputs[training], truth).predict_proba(inputs)[:, 1]
    return np.asarray(np.clip(proba, _SUREST, 1 - _SUREST))


def movable(sample: Sample) -> list[str]:
    return [name for name in sample.targets if sample.features[name].kind == "continuous"]


def gaming(simulation: Simulation, strength: float, accept: float, training: Integers) -> Population:
    """Rejected cases move `strength` standard deviations the way that helps most on average. Targets stay."""
    sample, names = simulation.stream.sample, movable(simulation.stream.sample)
    probe = sample.take(simulation.rng("gaming").permutation(training)[:_PROBED_ROWS])

    def slope(model: Deployed, name: str) -> float:
        step, label = sample.features[name].spread / 2, int(accept) if sample.classes else -1
        up, down = (model.leaning(probe.with_columns({name: probe.numbers(name) + by}), label) for by in (step, -step))
        return float((up - down).mean())

    def respond(model: Deployed) -> Sample:
        slopes, values = np.array([slope(model, name) for name in names]), model.answer(sample).values
        rejected = values != accept if sample.classes else values < accept
        moves = strength * slopes / (np.linalg.norm(slopes) or 1)
        return sample.with_columns(
            {
                name: sample.numbers(name) + rejected * move * sample.features[name].spread
                for name, move in zip(names, moves, strict=True)
            }
        )

    return respond


def from_function(simulation: Simulation, function: Callable[..., Any]) -> Population:
    sample, dataset = simulation.stream.sample, simulation.learner.dataset
    labels = np.array(dataset.labels)

    def respond(model: Deployed) -> Sample:
        def predict(table: Any) -> Any:
            given = dataset.read(table, sample.take(np.zeros(len(native_of(table)), dtype=int)))
            return model.predictions(given) if sample.classes > 2 else model.predictions(given)[:, -1]

        target = labels[sample.truth.astype(int)] if sample.classes else sample.truth.copy()
        try:
            returned = function(dataset.build(sample), target, predict, simulation.rng("response"))
            if not isinstance(returned, tuple) or len(returned) != 2:
                raise InputError("Return a pair: the table and the target.")
            return replace(dataset.read(returned[0], sample), truth=_truth(returned[1], dataset.labels, len(sample)))
        except (Exception, SystemExit) as error:
            cause = str(error) if isinstance(error, InputError) else f"{described(error)}."
            raise InputError(f"--response: the function f(table, target, predict, rng) failed. {cause}") from error

    return respond


def _truth(target: Any, labels: tuple[Any, ...], rows: int) -> Floats:
    values = np.asarray(target)
    if values.shape != (rows,):
        raise InputError(f"Its target has the shape {values.shape}. Return one value for each of {rows:,} rows.")
    if labels:
        places, listed = {label_key(label): place for place, label in enumerate(labels)}, values.tolist()
        known = {value: places.get(label_key(value), np.nan) for value in set(listed)}
        values = np.array([known.get(value, np.nan) for value in listed])
    truth = values.astype(float)
    if not np.isfinite(truth).all():
        raise InputError(f"Its target must hold only {'the labels of the table' if labels else 'finite numbers'}.")
    return truth
