"""A model in service, as a population sees it."""

from dataclasses import dataclass

import numpy as np

from suffice.robustness._adapter import Predictions
from suffice.robustness._lifecycle.learner import Fitted
from suffice.robustness._sample import Sample
from suffice.stats._arrays import Floats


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
        asker = self.fitted.predictor.asker
        return not asker.labels or (len(asker.labels) == 2 and asker.are_probabilities)

    def answer(self, sample: Sample) -> Predictions:
        answers = self.fitted.answer(sample)
        if self.stretch == 1:
            return answers
        if answers.scores is None:
            return Predictions(self.centre + self.stretch * (answers.values - self.centre))
        return Predictions(answers.values, np.clip(self.centre + self.stretch * (answers.scores - self.centre), 0, 1))

    def predictions(self, sample: Sample) -> Floats:
        """One column of measurements, or a column of chances for each label. NaN where the model failed."""
        answers = self.answer(sample)
        if not sample.classes:
            return answers.values[:, None]
        if answers.scores is not None and self.fitted.predictor.asker.are_probabilities:
            return answers.scores
        return np.where(answers.failed[:, None], np.nan, answers.values[:, None] == np.arange(sample.classes))

    def leaning(self, sample: Sample, label: int = -1) -> Floats:
        """Each prediction's distance from the centre. Nobody responds to one that failed."""
        return np.nan_to_num(self.predictions(sample)[:, label] - self.centre)
