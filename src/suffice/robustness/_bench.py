"""Models, data and a metric, ready for any experiment."""

from dataclasses import dataclass

import numpy as np

from suffice.robustness._dataset import Dataset, DatasetColumns
from suffice.robustness._predict import Predictor
from suffice.robustness._scoring import Scorer


@dataclass(frozen=True)
class EvaluationContext:
    dataset: Dataset
    roles: DatasetColumns
    predictors: tuple[Predictor, ...]
    scorers: tuple[Scorer, ...]
    """The first is the main metric."""
    max_drop: float
    """A worsening of the main metric by more than this counts as broken."""
    confidence: float
    seed: int

    @property
    def scorer(self) -> Scorer:
        return self.scorers[0]

    def rng(self, purpose: str) -> np.random.Generator:
        """Each purpose has a stream of its own, so that adding one changes no other."""
        return np.random.default_rng([self.seed, *purpose.encode()])
